"use strict";
// Drawing. A shape is [role, label, x, y, x, y, ...], and roles are painted in the order below.
// The roles with no place in reports/scene.py are the player's own, for teams.
// A width or a size is in the scene's units, and never less than `least` pixels.
const ground = (fill, name) => ({ ground: true, fill, name });
const LOOKS = {
  grass: ground("#eef2d5", "grass"),
  brush: ground("#d3dfae", "brush"),
  forest: ground("#a3c597", "forest"),
  water: ground("#a9d3ee", "water"),
  pavement: ground("#d2d2d2", "pavement"),
  burnt: ground("#55504c", "burnt"),
  cleared: ground("#b98a55", "cleared"),
  fire: ground("#e8501a", "fire"),
  grid: { line: "#e3e3e3", width: 0, least: 1 },
  road: { line: "#c9c9c9", width: 0.4, least: 0.6, name: "road" },
  building: { line: "#e6ddd0", width: 3, least: 0.1, name: "building" },
  junction: { fill: "#77797d", size: 6.9, least: 1 },
  lane: { line: "#77797d", width: 1.04, least: 1, name: "lane" },
  crossing: { line: "#ffffff", dashes: [3, 3], width: 0.8, least: 0.1 },
  marking: { line: "#ffffff", dashes: [8, 8], width: 0.06, least: 0.1 },
  centre: { line: "#f0e442", width: 0.08, least: 0.1 },
  red: { line: "#e8201a", width: 0.4, least: 3, name: "red light" },
  amber: { line: "#ffc233", width: 0.4, least: 3, name: "amber light" },
  green: { line: "#2fd566", width: 0.4, least: 3, name: "green light" },
  slow: { line: "#e69f00", width: 0.4, least: 1.5, name: "slow road" },
  closed: { line: "#d55e00", width: 0.5, least: 2, name: "closed road" },
  sight: { line: "#56b4e9", width: 0, least: 1.5, name: "edge of sight" },
  link: { line: "#222222", width: 0.1, least: 1.5, name: "link" },
  obstacle: { square: true, fill: "#a5a5a5", size: 1, least: 1, name: "obstacle" },
  "their plan": { line: "#7fbfab", dashes: [3, 4], width: 0.08, least: 1.5 },
  plan: { line: "#009e73", dashes: [5, 4], width: 0.12, least: 2, name: "plan" },
  car: { line: "#1c1c1c", width: 0.52, least: 2, name: "other car" },
  pedestrian: { fill: "#ff4fb0", size: 0.5, least: 3, name: "pedestrian" },
  target: { fill: "#222222", size: 0.8, least: 5, name: "target" },
  item: { square: true, fill: "#e69f00", size: 0.65, least: 4, name: "item" },
  belief: { ring: "#cc79a7", dashes: [3, 2], size: 0.8, least: 5, name: "belief" },
  hazard: { fill: "#d55e00", size: 0.6, least: 4, name: "hazard" },
  other: { square: true, fill: "#cc79a7", size: 0.6, least: 4, name: "other" },
  "their goal": { ring: "#7fbfab", size: 1.2, least: 11 },
  goal: { ring: "#009e73", size: 1.2, least: 11, name: "intention" },
  thinking: { fill: "#ffc233", size: 1.25, least: 15, name: "deliberating" },
  teammate: { fill: "#56b4e9", size: 0.75, least: 7, name: "teammate" },
  agent: { fill: "#0072b2", size: 0.75, least: 8, name: "agent" },
};
const ROLES = Object.keys(LOOKS);

function* pointsOf(shape) {
  for (let at = 2; at < shape.length; at += 2) yield [shape[at], shape[at + 1]];
}

function extentOf(shapes) {
  let [left, top, right, bottom] = [Infinity, Infinity, -Infinity, -Infinity];
  for (const shape of shapes) {
    const margin = shape[0] === "grid" ? 0.15 : 1;
    for (const [x, y] of pointsOf(shape)) {
      [left, right] = [Math.min(left, x - margin), Math.max(right, x + margin)];
      [top, bottom] = [Math.min(top, y - margin), Math.max(bottom, y + margin)];
    }
  }
  return { left, top, width: right - left, height: bottom - top };
}

// A cleared canvas with as many pixels as the screen has, on which one unit is a CSS pixel.
function penFor(canvas) {
  const ratio = window.devicePixelRatio || 1;
  canvas.width = canvas.clientWidth * ratio;
  canvas.height = canvas.clientHeight * ratio;
  const pen = canvas.getContext("2d");
  pen.scale(ratio, ratio);
  return pen;
}

// `view` holds the scene's point at the top left, and the pixels to a unit.
function paint(pen, shapes, view) {
  const place = ([x, y]) => [(x - view.left) * view.scale, (y - view.top) * view.scale];
  for (const role of ROLES) {
    const look = LOOKS[role];
    const own = shapes.filter((shape) => shape[0] === role);
    if (role === "grid" && view.scale < 4 && own.length > 4) {
      // Lines this close would only grey the board; keep its edge.
      const { left, top, width, height } = extentOf(own);
      pen.strokeStyle = look.line;
      pen.strokeRect(...place([left, top]), width * view.scale, height * view.scale);
      continue;
    }
    pen.setLineDash(look.dashes ?? []);
    if (look.line) paintLines(pen, own, look, view.scale, place);
    else if (look.ground) paintGround(pen, own, look, view.scale, place);
    else paintMarkers(pen, own, look, view.scale, place);
  }
}

function paintLines(pen, shapes, look, scale, place) {
  pen.strokeStyle = look.line;
  pen.lineWidth = Math.max(look.width * scale, look.least);
  pen.lineJoin = "round";
  for (const shape of shapes) {
    pen.beginPath();
    for (const point of pointsOf(shape)) pen.lineTo(...place(point));
    pen.stroke();
  }
}

// The points are the first and the last cell of each run along a row.
function paintGround(pen, shapes, look, scale, place) {
  // Runs overlap a little, or seams would show between them.
  const size = scale + 0.7;
  pen.fillStyle = look.fill;
  for (const shape of shapes) {
    for (let at = 2; at < shape.length; at += 4) {
      const [x, y] = place([shape[at], shape[at + 1]]);
      pen.fillRect(x - size / 2, y - size / 2, (shape[at + 2] - shape[at]) * scale + size, size);
    }
  }
}

function paintMarkers(pen, shapes, look, scale, place) {
  const size = Math.max(look.size * scale, look.least);
  Object.assign(pen, { strokeStyle: look.ring, lineWidth: 2 });
  Object.assign(pen, { textAlign: "center", textBaseline: "middle" });
  pen.font = `${Math.round(size * 0.6)}px system-ui, sans-serif`;
  for (const shape of shapes) {
    for (const [x, y] of Array.from(pointsOf(shape), place)) {
      pen.beginPath();
      if (look.square) pen.rect(x - size / 2, y - size / 2, size, size);
      else pen.arc(x, y, size / 2, 0, 2 * Math.PI);
      pen.fillStyle = look.fill;
      if (look.ring) pen.stroke();
      else pen.fill();
      pen.fillStyle = look.ring || look.square ? "#000" : "#fff";
      if (shape[1] && size >= 11) pen.fillText(shape[1], x, y + 0.5);
    }
  }
}

// The whole extent at zoom 1; closer in, the part around the agent.
function viewOf(canvas, extent, zoom, shapes) {
  const [across, down] = [canvas.clientWidth, canvas.clientHeight];
  const scale = zoom * Math.min(across / extent.width, down / extent.height);
  const [, , x, y] = shapes.find((shape) => shape[0] === "agent") ?? [];
  const start = (low, length, shown, centre = low + length / 2) =>
    shown >= length
      ? low + (length - shown) / 2
      : Math.min(Math.max(centre - shown / 2, low), low + length - shown);
  return {
    scale,
    left: start(extent.left, extent.width, across / scale, x),
    top: start(extent.top, extent.height, down / scale, y),
  };
}
