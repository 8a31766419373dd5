// Both languages have the same anchors, so the switch keeps the section and the search.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a.language-switch");
  if (link) Object.assign(link, { search: location.search, hash: location.hash });
});

// Sphinx splits a query at spaces, which Chinese lacks: cut it into the longest indexed words.
function splitQuery(query) {
  const { terms, titleterms } = Search._index;
  const words = [];
  for (let run of query.match(/\p{sc=Han}+|(?:(?!\p{sc=Han})[\p{L}\p{N}_])+/gu) ?? []) {
    if (!/\p{sc=Han}/u.test(run)) {
      words.push(run);
      continue;
    }
    const found = [];
    for (let start = 0; start < run.length; start++) {
      for (let end = run.length; end > start + 1; end--) {
        const word = run.slice(start, end);
        if (word in terms || word in titleterms) {
          found.push(word);
          start = end - 1;
          break;
        }
      }
    }
    words.push(...(found.length ? found : [run]));
  }
  return words;
}
