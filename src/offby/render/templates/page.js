for (const box of document.querySelectorAll(".long")) {
  const table = box.querySelector("table"), body = table.tBodies[0], rows = [...body.rows];
  const heads = [...table.tHead.rows[0].cells];
  const words = new Intl.Collator(undefined, { numeric: true });
  // A collator reads the minus of -5 as a hyphen.
  const leading = label => parseFloat(label.replace(/^under /, "").replaceAll(",", "")) - label.startsWith("under ") * 1e-9;
  const inOrder = (a, b) => leading(a) - leading(b) || words.compare(a, b);
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

  const bar = make("p", { className: "filter" }), count = make("output", { value: `${rows.length} rows` });
  const filter = make("input", { type: "search", placeholder: "Filter the rows" });
  filter.setAttribute("aria-label", "Filter: " + table.caption.textContent);
  filter.addEventListener("input", () => {
    const wanted = filter.value.trim().toLowerCase();
    for (const row of rows) {
      const shown = [...row.cells].map(cell => cell.textContent).join(" ");
      row.hidden = !shown.toLowerCase().includes(wanted);
    }
    count.value = `${rows.filter(row => !row.hidden).length} of ${rows.length} rows`;
  });
  bar.append(filter, count);
  box.before(bar);

  heads.forEach((head, column) => {
    const button = make("button", { type: "button" });
    const value = row => row.cells[column].dataset.value, text = row => row.cells[column].textContent;
    const numeric = rows.some(value);
    button.append(...head.childNodes);
    head.append(button);
    button.addEventListener("click", () => {
      const now = head.getAttribute("aria-sort");
      const sign = (now ? now === "ascending" : numeric) ? -1 : 1;
      for (const other of heads) other.removeAttribute("aria-sort");
      head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      body.append(...[...rows].sort((a, b) => numeric
        ? !value(a) - !value(b) || sign * (value(a) - value(b)) || 0
        : sign * inOrder(text(a), text(b))));
    });
  });
}
