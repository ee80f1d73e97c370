// Draws the points, and finds the one under the pointer.
if (!document.createElement("canvas").getContext("webgl2")) {
  byId("problem").hidden = false;
  return;
}

// The points are in random order, so the first of them stand in for all while the view moves.
const WHILE_MOVING = 250000;
const picture = { rows: new Int32Array(0), all: null, preview: null, moving: false, marks: [] };
const firstView = () => ({
  target: [0, 0, 0],
  rotationX: 50,
  rotationOrbit: 30,
  zoom: Math.log2(0.64 * Math.min(byId("view").clientWidth, byId("view").clientHeight)),
});
const view = new deck.Deck({
  parent: byId("view"),
  views: new deck.OrbitView({ orbitAxis: "Z", fovy: 35 }),
  controller: { doubleClickZoom: false },
  viewState: firstView(),
  onViewStateChange: ({ viewState }) => view.setProps({ viewState }),
  getCursor: ({ isDragging }) => (isDragging ? "grabbing" : "crosshair"),
  onInteractionStateChange: ({ isDragging }) => {
    if (picture.moving !== Boolean(isDragging)) {
      picture.moving = Boolean(isDragging);
      draw();
    }
  },
  onAfterRender: () => {
    if (picture.all) document.body.dataset.drawn = `${state.mode.name} ${picture.rows.length}`;
  },
});

function draw() {
  const points = (id, visible) =>
    new deck.PointCloudLayer({
      id,
      data: picture[id],
      visible,
      material: { ambient: 1, diffuse: 0, specularColor: [0, 0, 0] },
      pointSize: state.size,
    });
  const marks = new deck.ScatterplotLayer({
    id: "marks",
    data: picture.marks,
    billboard: true,
    stroked: true,
    radiusUnits: "pixels",
    lineWidthUnits: "pixels",
    getRadius: 6,
    getLineWidth: 2,
    getLineColor: [255, 255, 255],
    getFillColor: (mark) => mark.color,
    parameters: { depthCompare: "always" },
  });
  const lines = new deck.LineLayer({
    id: "lines",
    data: picture.segments,
    getSourcePosition: ({ from }) => from,
    getTargetPosition: ({ to }) => to,
    getColor: ({ index }) => (index < 0 ? LIGHT : mixed(classColor(index), [255, 255, 255], 0.3)),
    getWidth: 2.5,
    parameters: { depthCompare: "always" },
  });
  const clouds = [points("all", !picture.moving), points("preview", picture.moving)];
  view.setProps({ layers: [...clouds, lines, marks] });
}

// Chooses and colours the points anew. Returns how many each class has below the cut.
function recolor() {
  const [low, high] = scan.heights;
  const top = state.cut < 1 ? low + state.cut * (high - low) : Infinity;
  const { color, classOf, name } = state.mode;
  const hasLines = state.lines && segments.length > 0;
  const brightness = hasLines ? 0.55 : 1;
  const shading = name === "Colour" && colors ? 0.3 : 1;
  const counts = scan.classes.map(() => 0);
  const rows = new Int32Array(count);
  const places = new Float32Array(3 * count);
  const paints = new Uint8Array(4 * count).fill(255);
  let length = 0;
  for (let i = 0; i < count; i++) {
    if (positions[3 * i + 2] > top) continue;
    const index = classOf(i);
    if (index in counts) counts[index]++;
    // A point that is no edge goes with its own class, so that no ceiling hides the edges.
    if (state.hidden.has(index ?? ownClass(i))) continue;
    const [paint, shade] = [color(i), 1 - shading * (1 - shades[i] / 255)];
    for (let axis = 0; axis < 3; axis++) {
      places[3 * length + axis] = positions[3 * i + axis];
      paints[4 * length + axis] = paint[axis] * shade * brightness;
    }
    rows[length++] = i;
  }
  picture.segments = segments.filter(
    ({ index, from, to }) => hasLines && !state.hidden.has(index) && Math.min(from[2], to[2]) <= top,
  );
  picture.rows = rows.subarray(0, length);
  [picture.all, picture.preview] = [length, Math.min(length, WHILE_MOVING)].map((first) => ({
    length: first,
    attributes: {
      getPosition: { value: places.subarray(0, 3 * first), size: 3 },
      getColor: { value: paints.subarray(0, 4 * first), size: 4, normalized: true },
    },
  }));
  draw();
  return counts;
}

// The point at a pixel, if any. Points have gaps between them, so it is the one nearest to the
// pixel among the foremost that lie around it.
function pointAt(x, y) {
  if (!view.isInitialized) return undefined;
  const m = view.getViewports()[0].pixelProjectionMatrix;
  const reach = 4 + state.size;
  const near = [];
  for (const i of picture.rows) {
    const [px, py, pz] = [positions[3 * i], positions[3 * i + 1], positions[3 * i + 2]];
    const depth = m[3] * px + m[7] * py + m[11] * pz + m[15];
    const dx = (m[0] * px + m[4] * py + m[8] * pz + m[12]) / depth - x;
    if (depth <= 0 || Math.abs(dx) > reach) continue;
    const off = Math.hypot(dx, (m[1] * px + m[5] * py + m[9] * pz + m[13]) / depth - y);
    if (off <= reach) near.push({ i, depth, off });
  }
  const foremost = near.reduce((least, { depth }) => Math.min(least, depth), Infinity);
  return near.filter(({ depth }) => depth < 1.02 * foremost).sort((a, b) => a.off - b.off)[0]?.i;
}
