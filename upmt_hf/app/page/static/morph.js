// Makes the page like the server's new HTML in place, so that focus, scrolling and open folds stay.

/** Give `node` the children of `wanted`. Fields for which `isBusy` holds keep what the visitor is entering. */
export function morph(node, wanted, isBusy) {
  const wantedChildren = [...wanted.childNodes];
  wantedChildren.forEach((child, index) => {
    const present = node.childNodes[index];
    if (!present) node.append(child);
    else if (present.nodeName !== child.nodeName) present.replaceWith(child);
    else if (child.nodeType === Node.ELEMENT_NODE) morphElement(present, child, isBusy);
    else if (present.data !== child.data) present.data = child.data;
  });
  while (node.childNodes.length > wantedChildren.length) node.lastChild.remove();
}

function morphElement(element, wanted, isBusy) {
  const loadsItself = wanted.dataset.picture ?? wanted.dataset.fragment;
  if (loadsItself && loadsItself === (element.dataset.picture ?? element.dataset.fragment)) return;
  const { value, checked } = wanted;
  for (const name of new Set([...element.getAttributeNames(), ...wanted.getAttributeNames()])) {
    if (name === "open") continue;
    if (!wanted.hasAttribute(name)) element.removeAttribute(name);
    else if (element.getAttribute(name) !== wanted.getAttribute(name)) element.setAttribute(name, wanted.getAttribute(name));
  }
  morph(element, wanted, isBusy);
  if (element.matches("input[name], select") && !isBusy(element)) {
    if (element.type === "checkbox") element.checked = checked;
    else element.value = value;
  }
}
