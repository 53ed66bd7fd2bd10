// Stars and their notes. What is typed stays in the browser, as a draft, until the run has it.
// A draft has its `text`; the note that its writer saw, `was`, as the run replaces no other; and
// whether it `isSent` or `isRefused`.

const noteOf = (id) => live.stars[id] ?? null;

// Another run may come to have the same folder and the same id, but not the same ancestors too.
function draftKey(id) {
  const line = [];
  for (let above = id; above >= 0; above = run.elites ? -1 : run.parent[above]) line.push(above);
  return JSON.stringify([run.folder, { ...run.settings, budget: 0 }, line]);
}

const draftOf = (id) => JSON.parse(localStorage.getItem(draftKey(id)));

function keepDraft(id, changes) {
  const draft = { was: noteOf(id), ...draftOf(id), ...changes };
  localStorage.setItem(draftKey(id), JSON.stringify(draft));
  return draft;
}

function noteEditor(id) {
  const note = el("input", { type: "text", maxlength: 500, placeholder: "A name or a note", "aria-label": "Note" });
  const button = el("button", { id: "star", class: "action" });
  note.oninput = () => {
    keepDraft(id, { text: note.value, isSent: false });
    showNote();
  };
  note.onkeydown = ({ key, isComposing }) => void (key === "Enter" && !isComposing && saveNote(id, note.value));
  // It does what it says at that moment, and so never removes a star by surprise.
  button.onclick = () => (button.dataset.removes === "true" ? removeStar(id) : saveNote(id, note.value));
  return el("div", { class: "wide" }, el("div", { class: "row" }, note, button), el("p", { id: "unsaved", role: "status" }));
}

function showNote() {
  const { id } = chosen;
  const [note, button] = [find("#discovery input"), find("#star")];
  if (id === null || !note) return;
  const [draft, saved] = [draftOf(id), noteOf(id)];
  const text = draft?.text ?? saved ?? "";
  if (note.value !== text) note.value = text;
  button.dataset.removes = saved === text;
  fill(button, saved === text ? "Remove the star" : saved === null ? "Star" : "Save the note").disabled = live.closed;
  note.readOnly = live.closed;
  if (!draft || saved === text) return void fill(find("#unsaved"));
  const isRivalled = saved !== null && (draft.isRefused || draft.was !== saved);
  const rival = isRivalled && ` Another tab has saved “${saved}”${draft.isRefused ? ": save again to replace that" : ""}.`;
  fill(find("#unsaved"), "This note is not saved yet; it is kept in this browser.", rival);
}

async function saveNote(id, text) {
  const { was } = keepDraft(id, { text, isSent: true });
  const isDone = await send("star", { id, note: text, was });
  const isRivalled = !isDone && noteOf(id) !== was;
  if (draftOf(id)?.text === text && (isDone || (isRivalled && !text))) localStorage.removeItem(draftKey(id));
  else if (draftOf(id) && (isDone || isRivalled)) keepDraft(id, { was: noteOf(id), isSent: false, isRefused: isRivalled });
  showNote();
}

function removeStar(id) {
  localStorage.removeItem(draftKey(id));
  send("star", { id, note: null, was: noteOf(id) });
}

// Leaving a discovery saves what was typed for it, unless that would replace a note from another tab.
function saveDraft(id) {
  const draft = draftOf(id);
  if (draft?.text && !draft.isRefused && !live.closed) saveNote(id, draft.text);
}

// Those that an earlier visit sent to a run that did not answer.
function sendWaitingDrafts() {
  for (const key of Object.keys(localStorage).filter((key) => key.startsWith(JSON.stringify([run.folder]).slice(0, -1)))) {
    const [id] = JSON.parse(key).at(-1);
    if (key === draftKey(id) && draftOf(id).isSent) saveNote(id, draftOf(id).text);
  }
}
