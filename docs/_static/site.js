document.addEventListener("click", (event) => {
  // Both languages have the same anchors, so the switch keeps the section and the search.
  const link = event.target.closest("a.language-switch");
  if (link) Object.assign(link, { search: location.search, hash: location.hash });

  // A link within the page loads nothing, so the drawer would stay over what it leads to.
  event.target.closest("dialog a[href^='#']")?.closest("dialog").close();
}, { capture: true });
