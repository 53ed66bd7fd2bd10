let live = { scores: {}, goals: {}, stars: {} };
let shownStep = -1;
let isPressed = false;
let requests = Promise.resolve();

// One request at a time, so that an old status cannot overtake a change.
const inTurn = (work) => (requests = requests.then(work).catch(showLost));

function send(what, body) {
  return inTurn(async () => {
    const headers = { "Content-Type": "application/json" };
    const reply = await fetch(what, { method: "POST", headers, body: JSON.stringify(body) });
    const answer = await reply.json();
    fill(find("#refusal"), answer.error).hidden = reply.ok;
    if (reply.ok) showStatus(answer);
  });
}

async function poll() {
  await inTurn(async () => {
    showStatus(await (await fetch("status")).json());
    if (live.shown_step === shownStep) return;
    const data = await (await fetch("data")).json();
    if (isPressed) return; // drawing again would take the control from under the pointer
    const focused = document.activeElement.dataset.leaf;
    shownStep = live.shown_step;
    show({ ...data, stars: live.stars });
    showStatus(live);
    find(`input[data-leaf="${focused}"]`)?.focus({ preventScroll: true });
  });
  setTimeout(poll, 700);
}

function showLost() {
  fill(find("#state"), "The run has closed. Its folder has what was saved; jaxplore steer goes on with it.");
  find("#pause").disabled = find("#close").disabled = true;
}

function showStatus(status) {
  live = status;
  const finished = live.step === live.steps;
  const doing = finished ? "Finished" : !live.paused ? "Running" : live.waiting ? "Paused" : "Pausing";
  fill(find("#state"), live.shown_step < 0 ? "Starting…" : `${live.closed ? "Closing" : doing}, step ${live.step} of ${live.steps}`);
  Object.assign(find("#progress"), { max: live.steps, value: live.step });
  fill(find("#pause"), live.paused ? "Continue" : "Pause").disabled = finished;
  find("#close").disabled = live.closed;
  find("#at-splits").checked = live.pause_at_splits;
  if (!run) return;
  find("#at-splits-label").hidden = find("#tree").hidden;
  run.stars = live.stars;

  const sliders = [...document.querySelectorAll("input[data-leaf]")];
  const score = (slider) => live.scores[slider.dataset.leaf] ?? 0;
  const top = Math.max(...sliders.map(score));
  const odds = (slider) => Math.exp(live.inverse_temperature * (score(slider) - top));
  const total = sliders.reduce((sum, slider) => sum + odds(slider), 0);
  for (const slider of sliders) {
    if (!isPressed) slider.value = score(slider);
    fill(slider.nextSibling, el("b", {}, score(slider).toFixed(2)), ` → ${Math.round((100 * odds(slider)) / total)}%`);
    fill(slider.nextSibling.nextSibling, `${live.goals[slider.dataset.leaf] ?? 0} goals last step`);
  }
}

Object.assign(hooks, {
  picture: (id) => `picture/${id}`,
  roomBelowLeaves: () => (live.cannot_score ? 24 : 84),
  belowLeaf: (name) =>
    !live.cannot_score && [
      el("input", {
        type: "range",
        min: 0,
        max: 1,
        step: 0.05,
        "data-leaf": name,
        "aria-label": `Score of leaf ${name}`,
        onchange: ({ target }) => send("scores", { [name]: +target.value }),
      }),
      el("p"),
      faint(),
    ],
  treeHint: () =>
    live.cannot_score
      ? `There are no scores to set: ${live.cannot_score}.`
      : "Score a leaf from 0 to 1 to raise its share of the goals" +
        (run.totals.rollouts < live.random_rollouts ? `, which begin after ${whole(live.random_rollouts)} rollouts.` : "."),
  inDiscovery(id) {
    const note = el("input", { type: "text", maxlength: 500, placeholder: "A name or a note", "aria-label": "Note" });
    const button = el("button", { id: "star", class: "action" }, isStarred(id) ? "Remove the star" : "Star");
    const star = async (text) => {
      await send("star", { id, note: text });
      fill(button, isStarred(id) ? "Remove the star" : "Star");
      drawNode();
    };
    note.value = run.stars[id] ?? "";
    note.onchange = () => star(note.value);
    // Decided at the press: leaving the note for this button may just have starred it.
    for (const press of ["pointerdown", "keydown"]) {
      button.addEventListener(press, () => (button.dataset.stars = !isStarred(id)));
    }
    button.onclick = () => star(button.dataset.stars === "false" ? null : note.value);
    return el("div", { class: "wide row" }, note, button);
  },
});

onpointerdown = () => (isPressed = true);
onpointerup = onpointercancel = onblur = oncontextmenu = () => setTimeout(() => (isPressed = false), 100);
find("#pause").onclick = () => send("switches", { paused: !live.paused });
find("#close").onclick = () => send("switches", { closed: true });
find("#at-splits").onchange = ({ target }) => send("switches", { pause_at_splits: target.checked });
poll();
