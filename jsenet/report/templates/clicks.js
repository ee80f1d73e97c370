// Clicks: each is a point in the scan's own coordinates, and the name of its class.
const STORE = `jsenet clicks ${scan.teaching.scan} ${scan.key}`;
const brushes = scan.classes.map(({ name, id, isNamed }) => (isNamed ? name : `class_${id}`));
const earlier = []; // the lists that Undo goes back to
let clicks = [];

// The class of this name in any letter case, which is added if it is new.
function brushOf(name) {
  if (!brushes.some((known) => known.toLowerCase() === name.toLowerCase())) {
    brushes.push(name);
    byId("brush").append(new Option(name));
  }
  return brushes.findIndex((known) => known.toLowerCase() === name.toLowerCase());
}

function show(list, note = "") {
  clicks = list;
  picture.marks = clicks.map(({ point, name }) => ({
    position: inPage(point),
    color: scan.colors[brushOf(name) % scan.colors.length],
  }));
  draw();
  const byClass = new Map();
  for (const { name } of clicks) byClass.set(name, (byClass.get(name) ?? 0) + 1);
  const counts = [...byClass].map(([name, number]) => `${name} ${number}`).join(", ");
  byId("click-count").textContent = `Clicks: ${counts || "none"}. ${note}`;
  byId("undo").disabled = byId("save").disabled = !clicks.length;
}

function keep(list) {
  try {
    localStorage.setItem(STORE, JSON.stringify(list));
    show(list);
  } catch {
    show(list, "This browser does not keep them: save them before you leave.");
  }
}

function add(added) {
  const replaced = new Set(added.map(({ point }) => String(point)));
  earlier.push(clicks);
  keep([...clicks.filter(({ point }) => !replaced.has(String(point))), ...added]);
}

function toCsv() {
  // A spreadsheet takes no name for a formula.
  const cell = (name) => `"${name.replace(/^[=+\-@]/, "'$&").replaceAll('"', '""')}"`;
  const rows = clicks.map(({ point, name }) => [...point, /^\p{L}[\p{L}\d_]*$/u.test(name) ? name : cell(name)]);
  return ["x,y,z,class", ...rows, ""].join("\n");
}

function fromCsv(text) {
  const number = String.raw`"?([-+]?[\d.,]*?\d\.?(?:e[-+]?\d+)?)"?`;
  const rowWith = (gap) => new RegExp(`^${[number, number, number, "(.+?)"].join(gap)}[,;]*$`, "i");
  const gaps = [String.raw`\s*[;\t]\s*`, String.raw`\s*,\s*`, " +"];
  // CloudCompare saves picked points with their names first.
  const nameFirst = /^([^#/,][^,]*),(-?[\d.]+,-?[\d.]+,-?[\d.]+)$/;
  const withNameLast = (line) =>
    line.replace(nameFirst, (all, name, xyz) => (isNaN(name) ? `${xyz},${name}` : all));
  const patterns = gaps.map(rowWith);
  const found = [];
  text.split(/\r\n?|\n/).forEach((line, row) => {
    const cells = patterns.map((pattern) => withNameLast(line.trim()).match(pattern)).find(Boolean);
    const point = cells?.slice(1, 4).map((cell) => Number(cell.replace(",", ".")));
    if (point?.every(Number.isFinite)) {
      const name = cells[4].replace(/^"(.*)"$/, "$1").replaceAll('""', '"');
      if (/^Point #\d+$/.test(name)) throw new Error(`row ${row + 1} is not named after a class`);
      if (Math.hypot(...inPage(point)) > 2) throw new Error(`row ${row + 1} is far from this scan`);
      found.push({ point, name: name.replace(/^'(?=[=+\-@])/, "") });
    } else if (/^[^#/]/.test(line) && (found.length ? /\w/ : /\d[,;\s]+-?\d/).test(line)) {
      throw new Error(`row ${row + 1} is not x, y, z and a class`);
    } else if (/\b[yz]\b.*\bx\b|\bz\b.*\by\b/i.test(line)) {
      throw new Error("its columns are not in the order x, y, z, class");
    }
  });
  if (!found.length) throw new Error("it has no rows of x, y, z and a class");
  return found.map(({ point, name }) => ({ point, name: brushes[brushOf(name)] }));
}

byId("brush").append(...brushes.map((name) => new Option(name)));
byId("controls").onsubmit = (event) => {
  event.preventDefault();
  const name = byId("new-class").value.trim().replace(/\s+/g, " ");
  if (name) byId("brush").selectedIndex = 1 + brushOf(name);
  byId("new-class").value = "";
};

let pressed = null;
byId("view").onpointerdown = (event) => (pressed = event);
byId("view").onpointerup = ({ offsetX, offsetY, button }) => {
  const moved = pressed ? Math.hypot(offsetX - pressed.offsetX, offsetY - pressed.offsetY) : Infinity;
  const [i, name] = [pointAt(offsetX, offsetY), brushes[byId("brush").selectedIndex - 1]];
  if (button !== 0 || moved > 4 || i === undefined || !name) return;
  add([{ point: inFile(positionOf(i)).map((x) => Number(x.toFixed(decimals))), name }]);
};

byId("undo").onclick = () => keep(earlier.pop() ?? clicks.slice(0, -1));
addEventListener("keydown", ({ key, ctrlKey, metaKey, target }) => {
  if (key === "z" && (ctrlKey || metaKey) && target !== byId("new-class")) byId("undo").click();
});
byId("save").onclick = () => {
  const href = URL.createObjectURL(new Blob([toCsv()], { type: "text/csv" }));
  element("a", { href, download: scan.teaching.clicks }).click();
  byId("next").hidden = false;
  byId("next").scrollIntoView({ block: "nearest" });
};
byId("load").onclick = () => byId("load-file").click();
byId("load-file").onchange = async ({ target }) => {
  const [file] = target.files;
  try {
    add(fromCsv(await file.text()));
  } catch (error) {
    show(clicks, `${file.name} was not loaded: ${error.message}.`);
  }
  target.value = "";
};

try {
  show(JSON.parse(localStorage.getItem(STORE)) ?? []);
} catch {
  show([]);
}
