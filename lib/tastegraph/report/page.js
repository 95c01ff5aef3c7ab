// An item is [number, listeners, a list for each order]. A list's row is [number, co-plays, lift, llr].
const ORDERS = [["By co-plays", "Co-plays", 0], ["By lift", "Lift", 2], ["By log-likelihood ratio", "Ratio", 1]];
const [query, matches, chosen, lists] = ["query", "matches", "chosen", "lists"].map(id => document.getElementById(id));
const fold = text => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().trim();

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function show(item) {
  const [number, listeners, orders] = item;
  chosen.textContent = `${DATA.names[number]}: ${listeners.toLocaleString("en")} listeners`;
  for (const button of matches.children) button.setAttribute("aria-pressed", button.item === item);
  lists.replaceChildren(...ORDERS.map(([title, measure, digits], order) => {
    const table = element("table", ""), format = { minimumFractionDigits: digits, maximumFractionDigits: digits };
    table.insertRow().append(element("th", title), element("th", measure, "n"));
    for (const row of orders[order]) {
      table.insertRow().append(element("td", DATA.names[row[0]]), element("td", row[order + 1].toLocaleString("en", format), "n"));
    }
    if (!orders[order].length) table.insertRow().append(element("td", "None"), element("td", ""));
    return table;
  }));
}

function search() {
  const text = fold(query.value), name = item => fold(DATA.names[item[0]]);
  const found = DATA.items.filter(item => name(item).includes(text));
  found.sort((a, b) => (name(b) === text) - (name(a) === text));
  matches.replaceChildren(...found.slice(0, 6).map(item =>
    Object.assign(element("button", DATA.names[item[0]]), { item, onclick: () => show(item) })));
  if (found.length) return show(found[0]);
  chosen.textContent = "No popular item has that name.";
  lists.replaceChildren();
}

query.addEventListener("input", search);
search();
