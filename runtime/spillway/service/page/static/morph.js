// Makes the page match a fresh rendering by the smallest changes, so that the reader keeps their place.

const keyOf = (node) => node.id || node.nodeName;

/** `navigating` means that the reader asked for this view, so their input and selection may give way. */
export function morph(current, fresh, navigating) {
  if (current.nodeType === Node.TEXT_NODE) {
    if (current.data !== fresh.data && (navigating || !isSelected(current))) current.data = fresh.data;
    return;
  }
  if (current.hasAttribute("data-kept")) return;
  const isControl = current.matches("input, select");
  if (isControl && current === document.activeElement && navigating !== "history") return;
  const { value, checked } = fresh;
  morphAttributes(current, fresh);
  morphChildren(current, fresh, navigating);
  if (isControl) Object.assign(current, { value, checked });
}

function morphAttributes(current, fresh) {
  const readerOwns = (name) => name === "open";
  for (const name of current.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !readerOwns(name)) current.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (current.getAttribute(name) !== value && !readerOwns(name)) current.setAttribute(name, value);
  }
}

function morphChildren(current, fresh, navigating) {
  const unused = Map.groupBy([...current.childNodes].reverse(), keyOf);
  const wanted = [...fresh.childNodes].map((child) => {
    const match = unused.get(keyOf(child))?.pop();
    if (match) morph(match, child, navigating);
    return match ?? child;
  });
  for (const node of [...unused.values()].flat()) node.remove();

  // A node that moves loses focus and selection, so the others move around one that has either.
  let next = current.firstChild;
  for (const node of wanted) {
    const stays = node.parentNode === current && (node === next || isHeld(node));
    if (!stays) current.insertBefore(node, next);
    else {
      while (next !== node) next = setAside(next, current);
      next = node.nextSibling;
    }
  }
}

function setAside(node, parent) {
  const following = node.nextSibling;
  parent.append(node);
  return following;
}

const isHeld = (node) => node.contains(document.activeElement) || isSelected(node);

function isSelected(node) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(node, true);
}
