// Stars and their notes. What is typed stays in the browser until the run says that it has it.

const draftKey = (id) => `jaxplore ${run.folder} ${id}`;
const draftOf = (id) => localStorage.getItem(draftKey(id));
const noteOf = (id) => live.stars[id] ?? null;

// For each discovery with a draft, the note that its writer saw: the run refuses to replace another.
const seen = new Map();

function noteEditor(id) {
  const note = el("input", { type: "text", maxlength: 500, placeholder: "A name or a note", "aria-label": "Note" });
  const button = el("button", { id: "star", class: "action" });
  note.oninput = () => {
    localStorage.setItem(draftKey(id), note.value);
    showNote();
  };
  note.onkeydown = ({ key, isComposing }) => void (key === "Enter" && !isComposing && setStar(id, note.value));
  // It does what it says at that moment, and so never removes a star by surprise.
  button.onclick = () => setStar(id, button.dataset.removes === "true" ? null : note.value);
  seen.set(id, noteOf(id));
  return el("div", { class: "wide" }, el("div", { class: "row" }, note, button), el("p", { id: "unsaved", role: "status" }));
}

function showNote() {
  const { id } = chosen;
  const [note, button] = [find("#discovery input"), find("#star")];
  if (id === null || !note) return;
  const draft = draftOf(id);
  if (draft === null) seen.set(id, noteOf(id));
  const text = draft ?? noteOf(id) ?? "";
  if (note.value !== text) note.value = text;
  const isSaved = noteOf(id) === text;
  button.dataset.removes = isSaved;
  fill(button, isSaved ? "Remove the star" : noteOf(id) === null ? "Star" : "Save the note").disabled = live.closed;
  note.readOnly = live.closed;
  const other = noteOf(id) && seen.get(id) !== noteOf(id) && ` Meanwhile, another tab has saved “${noteOf(id)}”.`;
  if (draft === null || isSaved) fill(find("#unsaved"));
  else fill(find("#unsaved"), "This note is not saved yet; it is kept in this browser.", other || replacing.get(id));
}

// After a refusal, its words: they stay until the writer saves again, now knowing the other note.
const replacing = new Map();

async function setStar(id, text) {
  const before = seen.get(id) ?? null;
  if (text !== null) localStorage.setItem(draftKey(id), text);
  const isDone = await send("star", { id, note: text, was: before });
  seen.set(id, noteOf(id));
  replacing.delete(id);
  if (!isDone && noteOf(id) !== before) replacing.set(id, ` Another tab has saved “${noteOf(id) ?? ""}”: save again to replace that.`);
  if (draftOf(id) === text && (isDone || text === "")) localStorage.removeItem(draftKey(id));
  showNote();
}

// Leaving a discovery saves what was typed for it, unless that would replace a note from another tab.
function saveDraft(id) {
  const draft = draftOf(id);
  if (draft && !live.closed && !replacing.has(id)) setStar(id, draft);
}
