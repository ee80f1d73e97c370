// The scan that the page holds, and the ways to colour it.
const byId = (id) => document.getElementById(id);
const scan = JSON.parse(byId("scan").textContent);

function decode(name, Type) {
  if (!(name in scan.arrays)) return null;
  const text = atob(scan.arrays[name]);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Type(bytes.buffer);
}

const positions = decode("positions", Float32Array);
const [colors, shades] = ["colors", "shades"].map((name) => decode(name, Uint8Array));
const [edge, confidence] = ["edge", "confidence"].map((name) => decode(name, Float32Array));
// These three hold indices into `scan.classes`.
const [label, truth, edgeLabel] = ["label", "truth", "edge_label"].map((name) =>
  decode(name, Uint16Array),
);
const count = positions.length / 3;

const positionOf = (i) => positions.subarray(3 * i, 3 * i + 3);
const times = (vector, matrix) =>
  [0, 1, 2].map((axis) => matrix.reduce((sum, row, k) => sum + vector[k] * row[axis], 0));
const inFile = (position) => times(position, scan.toFile).map((x, axis) => x + scan.origin[axis]);
const inPage = (point) => times(point.map((x, axis) => x - scan.origin[axis]), scan.fromFile);
// Enough for a millionth of the scan's size.
const decimals = Math.max(3, Math.ceil(6 - Math.log10(Math.hypot(...scan.toFile[0]))));

// Each segment of a line, with the index of its class.
const segments = scan.lines.flatMap(({ name, path }) => {
  const index = scan.classes.findIndex((known) => known.name === name);
  return path.slice(1).map((to, k) => ({ index, from: path[k], to }));
});

const GREY = [72, 77, 86];
const RED = [255, 70, 70];
const YELLOW = [255, 225, 60];
const LIGHT = [190, 196, 206];
const classColor = (index) => (index in scan.classes ? scan.colors[index] : GREY);
const mixed = (from, to, share) => from.map((x, k) => x + (to[k] - x) * share);
const doubt = (i) => (confidence[i] < 0 ? 0 : Math.min(1, 2 * (1 - confidence[i])));

const state = { hidden: new Set(), threshold: scan.threshold, cut: 1, size: 1, lines: true };
const isEdge = (i) => edge[i] >= state.threshold;
const ownClass = (i) => (label ?? truth)?.[i];

// Each mode gives a point's colour, and the class by which the legend counts and hides it.
const modes = [
  { name: "Colour", on: true, color: (i) => colors?.subarray(3 * i, 3 * i + 3) ?? LIGHT },
  { name: "Prediction", on: label, color: (i) => classColor(label[i]) },
  {
    name: "Least sure",
    on: confidence,
    color: (i) => mixed(GREY, YELLOW, doubt(i)),
    key: [[YELLOW, "unsure: a click helps most"], [GREY, "sure"]],
  },
  { name: "Truth", on: truth, color: (i) => classColor(truth[i]), classOf: (i) => truth[i] },
  {
    name: "Errors",
    on: label && truth,
    color: (i) => (truth[i] in scan.classes ? (truth[i] === label[i] ? LIGHT : RED) : GREY),
    classOf: (i) => truth[i],
    key: [[RED, "wrong"], [LIGHT, "right"], [GREY, "no true class"]],
  },
  {
    name: "Edges",
    on: edge && edgeLabel,
    color: (i) => (isEdge(i) ? classColor(edgeLabel[i]) : GREY),
    classOf: (i) => (isEdge(i) ? edgeLabel[i] : undefined),
    key: [[GREY, "no edge"]],
  },
]
  .filter((mode) => mode.on)
  .map((mode) => ({ classOf: ownClass, key: [], ...mode }));
state.mode = modes[label ? 1 : 0];

function describe(i) {
  const name = (classes) => scan.classes[classes[i]]?.name ?? "no class";
  const sure = confidence && confidence[i] >= 0 ? `, ${Math.round(100 * confidence[i])}% sure` : "";
  return [
    label && `${name(label)}${sure}`,
    truth && `true class: ${name(truth)}`,
    edge && edgeLabel && isEdge(i) && `edge of ${name(edgeLabel)}: ${edge[i].toFixed(2)}`,
    inFile(positionOf(i)).map((x, axis) => `${"xyz"[axis]} ${x.toFixed(3)}`).join("  "),
  ]
    .filter(Boolean)
    .join("\n");
}
