(() => {
  "use strict";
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
  const colors = decode("colors", Uint8Array);
  const edge = decode("edge", Float32Array);
  const [label, truth, edgeLabel] = ["label", "truth", "edge_label"].map((name) =>
    decode(name, Uint16Array),
  );
  const count = positions.length / 3;

  const GREY = [72, 77, 86];
  const RED = [255, 70, 70];
  const classColor = (place) => scan.classes[place]?.color ?? GREY;
  const byHeight = (i) => Array(3).fill(Math.min(255, Math.max(40, 160 + 300 * positions[3 * i + 2])));

  // Each mode gives a point's colour, and has the classes by which the legend hides it.
  const state = { hidden: new Set(), threshold: scan.threshold };
  const modes = [
    { name: "Colour", on: true, color: colors ? (i) => colors.subarray(3 * i, 3 * i + 3) : byHeight },
    { name: "Prediction", on: label, color: (i) => classColor(label[i]) },
    { name: "Truth", on: truth, color: (i) => classColor(truth[i]), classes: truth },
    {
      name: "Errors",
      on: label && truth,
      color: (i) => (truth[i] in scan.classes && truth[i] !== label[i] ? RED : GREY),
      classes: truth,
    },
    {
      name: "Edges",
      on: edge && edgeLabel,
      color: (i) => (edge[i] >= state.threshold ? classColor(edgeLabel[i]) : GREY),
    },
  ].filter((mode) => mode.on);
  state.mode = modes[label ? 1 : 0];

  // The points are in random order, so the first of them stand in for all while the view moves.
  const WHILE_MOVING = 250000;
  let data = null;
  let preview = null;
  let moving = false;
  const view = new deck.Deck({
    parent: byId("view"),
    views: new deck.OrbitView({ orbitAxis: "Z", fovy: 35 }),
    controller: true,
    initialViewState: {
      target: [0, 0, 0],
      rotationX: 50,
      rotationOrbit: 30,
      zoom: Math.log2(0.64 * Math.min(byId("view").clientWidth, byId("view").clientHeight)),
    },
    onInteractionStateChange: ({ isDragging }) => {
      if (moving !== Boolean(isDragging)) {
        moving = Boolean(isDragging);
        draw();
      }
    },
    onAfterRender: () => {
      if (data) document.body.dataset.drawn = `${state.mode.name} ${data.length}`;
    },
  });

  function draw() {
    const layer = (id, own, visible) =>
      new deck.PointCloudLayer({
        id,
        data: own,
        visible,
        material: { ambient: 1, diffuse: 0, specularColor: [0, 0, 0] },
        pointSize: Number(byId("size").value),
      });
    view.setProps({ layers: [layer("all", data, !moving), layer("preview", preview, moving)] });
  }

  function recolor() {
    const classes = state.mode.classes ?? label ?? truth ?? edgeLabel;
    const places = new Float32Array(3 * count);
    const paints = new Uint8Array(4 * count).fill(255);
    let length = 0;
    for (let i = 0; i < count; i++) {
      if (classes && state.hidden.has(classes[i])) continue;
      const color = state.mode.color(i);
      for (let axis = 0; axis < 3; axis++) {
        places[3 * length + axis] = positions[3 * i + axis];
        paints[4 * length + axis] = color[axis];
      }
      length++;
    }
    [data, preview] = [length, Math.min(length, WHILE_MOVING)].map((first) => ({
      length: first,
      attributes: {
        getPosition: { value: places.subarray(0, 3 * first), size: 3 },
        getColor: { value: paints.subarray(0, 4 * first), size: 4, normalized: true },
      },
    }));
    byId("edges").hidden = state.mode.name !== "Edges";
    byId("threshold-value").textContent = state.threshold.toFixed(3);
    draw();
  }

  function addChoice(group, type, checked, onChange, ...content) {
    const input = Object.assign(document.createElement("input"), { type, checked, name: group });
    input.addEventListener("change", () => {
      onChange(input.checked);
      recolor();
    });
    byId(group).appendChild(document.createElement("label")).append(input, ...content);
  }

  for (const mode of modes) {
    addChoice("modes", "radio", mode === state.mode, () => (state.mode = mode), mode.name);
  }
  scan.classes.forEach(({ name, color, used }, place) => {
    const swatch = document.createElement("i");
    swatch.style.background = `rgb(${color})`;
    const toggle = (shown) => state.hidden[shown ? "delete" : "add"](place);
    if (used) addChoice("classes", "checkbox", true, toggle, swatch, name);
  });
  byId("classes").hidden = !scan.classes.some(({ used }) => used);
  byId("threshold").value = state.threshold;
  byId("threshold").addEventListener("input", ({ target }) => {
    state.threshold = Number(target.value);
    recolor();
  });
  byId("size").value = Math.min(3, Math.max(0.7, 380 / Math.sqrt(count)));
  byId("size").addEventListener("input", draw);
  recolor();
})();
