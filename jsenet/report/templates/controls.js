// What is shown, and how.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
const swatch = (color) => element("i", { style: `background: rgb(${color})` });

const modeInputs = modes.map((mode) => {
  const input = element("input", { type: "radio", name: "mode", onchange: () => change({ mode }) });
  byId("modes").append(element("label", {}, input, mode.name));
  return input;
});

const legend = scan.classes.map(({ name }, index) => {
  const others = scan.classes.map((_, k) => k).filter((k) => k !== index);
  const box = element("input", { type: "checkbox" });
  box.onchange = () => {
    state.hidden[box.checked ? "delete" : "add"](index);
    change({});
  };
  const only = element("button", { type: "button", ariaLabel: `Only ${name}` }, "only");
  only.onclick = () => change({ hidden: new Set(others) });
  const number = element("small");
  const title = element("label", {}, box, swatch(classColor(index)), name);
  const row = element("div", { className: "row" }, title, number, only);
  byId("classes").append(row);
  return { row, box, number };
});

// All controls follow from the state, as the picture does.
function change(changes) {
  Object.assign(state, changes);
  const counts = recolor();
  modeInputs.forEach((input, k) => (input.checked = modes[k] === state.mode));
  legend.forEach(({ row, box, number }, index) => {
    box.checked = !state.hidden.has(index);
    number.textContent = counts[index].toLocaleString("en");
    row.hidden = !scan.classes[index].isUsed;
  });
  byId("classes").hidden = !scan.classes.some(({ isUsed }) => isUsed);
  byId("key").replaceChildren(
    ...state.mode.key.map(([color, text]) => element("p", { className: "row" }, swatch(color), text)),
  );
  for (const name of ["threshold", "cut", "size"]) byId(name).value = state[name];
  byId("lines").hidden = !segments.length;
  byId("show-lines").checked = state.lines;
  byId("edges").hidden = state.mode.name !== "Edges";
  byId("threshold-value").textContent = state.threshold.toFixed(3);
  const metres = state.cut * (scan.heights[1] - scan.heights[0]) * scan.size;
  byId("cut-value").textContent = state.cut < 1 ? `${metres.toFixed(2)} m` : "";
}

for (const name of ["threshold", "cut", "size"]) {
  byId(name).oninput = ({ target }) => change({ [name]: Number(target.value) });
}
byId("show-lines").onchange = ({ target }) => change({ lines: target.checked });
byId("show-all").onclick = () => change({ hidden: new Set() });
byId("reset-view").onclick = () => view.setProps({ viewState: firstView() });
byId("view").onpointermove = ({ offsetX, offsetY, buttons }) => {
  const i = buttons ? undefined : pointAt(offsetX, offsetY);
  byId("point").hidden = i === undefined;
  if (i !== undefined) byId("point").textContent = describe(i);
};
change({ size: Math.min(3, Math.max(0.7, 650 / Math.sqrt(count))) });
addEventListener("pageshow", ({ persisted }) => persisted && change({}));
