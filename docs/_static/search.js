// Fits Sphinx's search to Chinese, and to queries that are put as questions.
const SYNONYMS = { 中值: "中位数", 移动: "滑动", 滚动: "滑动", 分位点: "分位数", 空值: "缺失值" };
const QUESTION_WORDS = [
  /^how (to|do i|can i) ((compute|calculate|find|get|take|use) )?((an?|the) )?/i,
  /^(请问|如何|怎么样?|怎样|计算|使用|求)+/,
  /(如何|怎么样?|怎样)(计算|使用|算|求|用)$|是什么$/,
];

function topicOf(query) {
  const bare = query.trim().replace(/[吗呢？?]+$/, "");
  return QUESTION_WORDS.reduce((text, words) => text.replace(words, ""), bare) || query;
}

// Sphinx splits a query at spaces, which Chinese lacks: cut it into the longest indexed words.
function splitQuery(query) {
  const { terms, titleterms } = Search._index;
  const isKnown = (word) => [SYNONYMS, terms, titleterms].some((words) => word in words);
  const words = [];
  for (let run of query.match(/\p{sc=Han}+|(?:(?!\p{sc=Han})[\p{L}\p{N}_])+/gu) ?? []) {
    if (!/\p{sc=Han}/u.test(run)) {
      words.push(run);
      continue;
    }
    const found = [];
    for (let start = 0; start < run.length; start++) {
      for (let end = run.length; end > start; end--) {
        const word = run.slice(start, end);
        if (isKnown(word)) {
          found.push(SYNONYMS[word] ?? word);
          start = end - 1;
          break;
        }
      }
    }
    words.push(...(found.length ? found : [run]));
  }
  return words;
}

document.addEventListener("DOMContentLoaded", () => {
  if (typeof Search === "undefined") return; // only the search page loads it
  const { query, performTermsSearch } = Search;
  Search.query = (text) => query(topicOf(text));

  // Sphinx lets a page lack the terms of one or two characters, as most Chinese words are.
  Search.performTermsSearch = (terms, excluded) => {
    const pagesOfEach = [...terms]
      .filter((term) => /\p{sc=Han}/u.test(term))
      .map((term) => new Set(performTermsSearch(new Set([term]), excluded).map(([page]) => page)));
    return performTermsSearch(terms, excluded).filter(([page]) =>
      pagesOfEach.every((pages) => pages.has(page)),
    );
  };
});
