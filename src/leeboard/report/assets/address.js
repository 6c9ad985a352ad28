// The view, the step and the selection are kept in the page's address, for Back, reload and links.

const address = {
  // While it is being followed, it is not written.
  isFollowed: true,
  write(isNewEntry) {
    if (this.isFollowed) return;
    const { column, subject } = selection;
    const parts = new URLSearchParams({ view: shownView.name, step: column });
    if (subject) parts.set(isTensor(subject) ? "tensor" : "node", subject.name);
    history[isNewEntry ? "pushState" : "replaceState"](null, "", `#${parts}`);
  },
  // `opening` has the view, the column and the subject for an address that names none.
  follow(opening) {
    const parts = new URLSearchParams(location.hash.slice(1));
    const column = Number(parts.get("step") ?? NaN);
    this.isFollowed = true;
    showView(VIEWS.has(parts.get("view")) ? parts.get("view") : opening.view);
    if (STEPS[column]) selection.set(column, graphAt(column).named.get(parts.get("tensor")) ?? nodeNamed(column, parts.get("node")));
    else selection.set(opening.column, opening.subject);
    this.isFollowed = false;
  },
};
