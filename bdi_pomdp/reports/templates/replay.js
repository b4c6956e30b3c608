// The player. A frame is [time, doing, reward, goal, plan, toggled] and a deliberation is
// [time, duration, result, goal]; texts and shapes are places in the agent's `parts`.
// An agent that is a team has `members`, each with frames and deliberations of its own.
const element = (id) => document.getElementById(id);
const { begin, end, backdrop, legend, agents } = JSON.parse(element("data").textContent);
const [slider, playButton] = [element("slider"), element("play")];
for (const team of agents.filter((agent) => agent.members.length)) {
  const named = (member) => member.deliberations.map((row) => [...row, member.name]);
  team.deliberations = team.members.flatMap(named).sort((a, b) => a[0] - b[0]);
}
const memberNames = agents[0].members.map((member) => member.name);
const shapes = backdrop.concat(agents.flatMap((agent) => agent.parts.filter(Array.isArray)));
const extent = extentOf(backdrop.length ? backdrop : shapes);
const logLines = shapes.length || memberNames.length ? 3 : 14;
const sortedTimes = (rows) => [...new Set(rows.map((row) => row[0]))].sort((a, b) => a - b);
const frameTimes = sortedTimes(agents.flatMap((agent) => agent.frames));
const deliberationTimes = () =>
  sortedTimes(agents.flatMap((agent) => (followedOf(agent) ?? agent).deliberations));
const rewards = agents.flatMap((agent) => agent.frames.map((frame) => frame[2]));
const [poorest, richest] = [Math.min, Math.max].map((pick) => rewards.reduce((a, b) => pick(a, b)));
const RESULTS = { new: "chose", kept: "kept", switched: "switched to" };
// What only the member who is followed shows.
const PRIVATE_ROLES = ["belief", "sight"];
const number = (value) => value.toLocaleString("en", { maximumFractionDigits: 2 });
const whole = frameTimes.every(Number.isInteger) && Number.isInteger(begin);

let time = begin;
let animation = null;

// How many of the rows, which are in order of time, have begun by `moment`.
function countUpTo(rows, moment) {
  let [low, high] = [0, rows.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (rows[middle][0] <= moment) low = middle + 1;
    else high = middle;
  }
  return low;
}

function show(moment) {
  time = Math.min(Math.max(moment, begin), end);
  const shown = whole ? Math.floor(time) : time;
  slider.value = shown;
  element("clock").textContent = `time ${number(shown)} of ${number(end)}`;
  for (const agent of agents) showAgent(agent, shown);
}

const framesUpTo = (track, moment) => Math.max(countUpTo(track.frames, moment), 1);
const followedOf = (agent) => agent.members[element("follow").value];
const create = (tag, properties) => Object.assign(document.createElement(tag), properties);

// How an agent, a team or a member stands at a moment.
function stateOf(track, parts, moment) {
  const [began, doing, reward, goal, plan] = track.frames[framesUpTo(track, moment) - 1];
  const done = countUpTo(track.deliberations, moment);
  // A deliberation that takes no time has no frame of its own.
  const [when, duration, , , member] = track.deliberations[done - 1] ?? [];
  const instant = when === began && duration === 0 && member === undefined;
  const words = instant ? "deliberating in no time" : parts[doing];
  const thinking = words.startsWith("deliberating");
  return { doing: words, thinking, reward, goal: parts[goal], plan: parts[plan], done };
}

function showAgent(agent, moment) {
  const { parts, panel } = agent;
  const part = (name) => panel.querySelector(`.${name}`);
  const track = followedOf(agent) ?? agent;
  const { doing, thinking, goal, plan, done } = stateOf(track, parts, moment);
  panel.classList.toggle("thinking", thinking);
  panel.classList.toggle("whole-team", track.members?.length > 0);
  part("doing").textContent = doing;
  part("intention").textContent = goal;
  part("plan").textContent = plan;
  part("reward").textContent = number(stateOf(agent, parts, moment).reward);
  part("deliberations").textContent = number(done);
  const latest = track.deliberations.slice(Math.max(done - logLines, 0), done).reverse();
  part("log").replaceChildren(
    ...latest.map(([when, , result, chosen, member = ""]) =>
      create("li", {
        className: result,
        textContent: `${number(when)}: ${member} ${RESULTS[result]} ${parts[chosen]}`,
      }),
    ),
  );
  for (const member of agent.members) showMember(member, stateOf(member, parts, moment), track);
  if (shapes.length) paintBoard(agent, part("board"), moment);
  paintStrip(agent, track, part("strip"), moment);
}

function showMember(member, { doing, thinking, goal, done }, followed) {
  member.row.classList.toggle("busy-thinking", thinking);
  member.row.classList.toggle("followed", member === followed);
  [member.name, doing, goal, number(done)].forEach((text, column) => {
    member.row.cells[column].textContent = text;
  });
}

// A track's shapes at a moment. Toggling a frame's shapes again undoes it.
function shapesAt(track, parts, moment) {
  const count = framesUpTo(track, moment);
  for (const frame of track.frames.slice(...[track.count, count].sort((a, b) => a - b))) {
    for (const place of frame[5]) track.shown.delete(place) || track.shown.add(place);
  }
  track.count = count;
  return Array.from(track.shown, (place) => parts[place]);
}

// A member's shapes, with a ring while it deliberates. Beside the one followed it is a teammate.
function memberShapes(member, agent, moment) {
  const followed = followedOf(agent);
  const own = shapesAt(member, agent.parts, moment);
  const markers = own.filter(([role]) => role === "agent");
  if (stateOf(member, agent.parts, moment).thinking) {
    own.push(...markers.map(([, , ...points]) => ["thinking", "", ...points]));
  }
  if (member === followed) return own;
  const beside = followed ? { agent: "teammate", plan: "their plan", goal: "their goal" } : {};
  const open = own.filter(([role]) => !PRIVATE_ROLES.includes(role));
  return open.map(([role, ...rest]) => [beside[role] ?? role, ...rest]);
}

function paintBoard(agent, canvas, moment) {
  const zoom = Number(element("zoom").value);
  const state = [framesUpTo(agent, moment), zoom, canvas.clientWidth, element("follow").value];
  if (state.join() === agent.painted) return;
  agent.painted = state.join();
  const members = agent.members.flatMap((member) => memberShapes(member, agent, moment));
  const moving = shapesAt(agent, agent.parts, moment).concat(members);
  paint(penFor(canvas), backdrop.concat(moving), viewOf(canvas, extent, zoom, moving));
}

function paintStrip(agent, track, canvas, moment) {
  const pen = penFor(canvas);
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  const x = (when) => ((when - begin) / (end - begin)) * (width - 2) + 1;
  const colours = getComputedStyle(document.documentElement);
  pen.fillStyle = "#f4f4f4";
  pen.fillRect(0, 0, width, height);
  // One row for each result, so that colour is not the only sign.
  Object.keys(RESULTS).forEach((result, row) => {
    pen.fillStyle = colours.getPropertyValue(`--${result}`);
    for (const [when, duration, own] of track.deliberations) {
      const length = Math.max(x(when + duration) - x(when), 1);
      if (own === result) pen.fillRect(x(when), height - 18 + 6 * row, length, 6);
    }
  });
  pen.beginPath();
  for (const [when, , reward] of agent.frames) {
    pen.lineTo(x(when), 2 + (height - 24) * (1 - (reward - poorest) / (richest - poorest || 1)));
  }
  Object.assign(pen, { strokeStyle: "#009e73", lineWidth: 1.5, fillStyle: "#000" });
  pen.stroke();
  pen.fillRect(x(moment) - 1, 0, 2, height);
}

function play() {
  if (time >= end) show(begin);
  playButton.textContent = "Pause";
  let previous = null;
  animation = requestAnimationFrame(function advance(now) {
    // A hidden tab gets no frames, and should not come back far ahead.
    const seconds = Math.min((now - (previous ?? now)) / 1000, 0.5);
    previous = now;
    show(time + seconds * Number(element("speed").value));
    if (time >= end) pause();
    else animation = requestAnimationFrame(advance);
  });
}

function pause() {
  cancelAnimationFrame(animation);
  animation = null;
  playButton.textContent = "Play";
}

function seek(moment = time) {
  pause();
  show(moment);
}

const toggle = () => (animation === null ? play() : pause());
const before = (times) => times.findLast((each) => each < Number(slider.value) - 1e-6) ?? begin;
const after = (times) => times.find((each) => each > Number(slider.value) + 1e-6) ?? end;
const KEYS = {
  " ": toggle,
  arrowleft: () => seek(before(frameTimes)),
  arrowright: () => seek(after(frameTimes)),
  p: () => seek(before(deliberationTimes())),
  n: () => seek(after(deliberationTimes())),
  home: () => seek(begin),
  end: () => seek(end),
};

function onKey(event) {
  const action = KEYS[event.key.toLowerCase()];
  const taken = event.target.matches(event.key === " " ? "select, button" : "select");
  if (!action || taken || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
}

function addLegend() {
  const used = new Set(shapes.map((shape) => shape[0]));
  if (memberNames.length && used.has("agent")) used.add("thinking");
  for (const role of ROLES.filter((role) => used.has(role) && LOOKS[role].name).reverse()) {
    const entry = element("legend").appendChild(document.createElement("li"));
    const canvas = document.createElement("canvas");
    entry.append(canvas, legend[role] ?? LOOKS[role].name);
    const shape = LOOKS[role].line ? [role, "", -1, 0, 1, 0] : [role, "", 0, 0, 0, 0];
    paint(penFor(canvas), [shape], { left: -0.7, top: -0.7, scale: canvas.clientWidth / 1.4 });
  }
}

function follow(place) {
  element("follow").value = place;
  show(time);
}

function addMembers(agent) {
  const table = agent.panel.querySelector(".members");
  table.hidden = !agent.members.length;
  agent.members.forEach((member, place) => {
    const row = table.querySelector("tbody").insertRow();
    for (let column = 0; column < 4; column++) row.insertCell();
    row.onclick = () => follow(member === followedOf(agent) ? "all" : place);
    Object.assign(member, { row, count: 0, shown: new Set() });
  });
}

function start() {
  element("agents").style.cssText = `--count: ${agents.length}; --lines: ${logLines}`;
  document.querySelectorAll(".agent").forEach((panel, place) => {
    Object.assign(agents[place], { panel, count: 0, shown: new Set() });
    addMembers(agents[place]);
    const [board, strip] = panel.querySelectorAll("canvas");
    board.hidden = !shapes.length;
    board.style.aspectRatio = Math.min(Math.max(extent.width / extent.height, 0.8), 4);
    strip.onclick = (event) => seek(begin + (event.offsetX / strip.clientWidth) * (end - begin));
  });
  element("zoom").add(new Option("all", 1));
  for (let zoom = 2; Math.max(extent.width, extent.height) / zoom > 12; zoom *= 2) {
    element("zoom").add(new Option(`× ${zoom}`, zoom));
  }
  element("zooming").hidden = element("zoom").length === 1;
  memberNames.forEach((name, place) => element("follow").add(new Option(name, place)));
  element("following").hidden = !memberNames.length;
  Object.assign(slider, { min: begin, max: end, step: whole ? 1 : "any" });
  slider.oninput = () => seek(Number(slider.value));
  playButton.onclick = toggle;
  element("zoom").onchange = element("follow").onchange = window.onresize = () => show(time);
  document.onkeydown = onKey;
  addLegend();
  // replay.html#120 opens at time 120.
  show(Number(location.hash.slice(1)) || begin);
}

start();
