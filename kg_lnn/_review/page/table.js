// A sortable table that draws its rows as they are needed.
const ROWS_AT_ONCE = 100;
const figure = (title, value, format = fixed) => ({ title, value, show: (row) => format(value(row), row), figure: true });

// A column is {title, value, show, figure}, and `value` sorts it.
class Table {
  constructor(id, columns, { sortedBy = null, isFixed = false, onSort = () => {}, onDraw = () => {} } = {}) {
    Object.assign(this, { box: byId(id), columns, sortedBy, isFixed, onSort, onDraw, descending: true, rows: [] });
  }

  sorted(rows) {
    if (this.sortedBy === null) return [...rows];
    const value = this.columns[this.sortedBy].value, sign = this.descending ? -1 : 1;
    return [...rows].sort((a, b) => ((value(a) > value(b)) - (value(a) < value(b))) * sign);
  }

  draw(rows, ifEmpty = this.ifEmpty) {
    Object.assign(this, { rows: this.sorted(rows), ifEmpty });
    const order = (index) => (index !== this.sortedBy ? "none" : this.descending ? "descending" : "ascending");
    const titles = this.columns.map((column, index) =>
      html("th", { class: column.figure ? "figure" : "", "data-title": column.title, "aria-sort": order(index) },
        this.isFixed ? column.title : html("button", { click: () => this.sortBy(index) }, column.title)));
    this.body = html("tbody");
    this.more = html("button", { class: "more", click: () => this.showMore() });
    const table = html("table", {}, html("thead", {}, html("tr", {}, titles)), this.body);
    this.box.replaceChildren(table, rows.length ? this.more : note(ifEmpty || "Nothing to show."));
    this.rowAt(0);
    this.onDraw();
  }

  // The element of a row, which is drawn if it was not yet.
  rowAt(position) {
    const drawn = this.body.rows.length, wanted = ROWS_AT_ONCE * (1 + Math.floor(position / ROWS_AT_ONCE));
    const cell = (row) => (column) =>
      html("td", { class: column.figure ? "figure" : "", "data-title": column.title }, (column.show ?? column.value)(row));
    for (const row of this.rows.slice(drawn, wanted)) this.body.append(html("tr", {}, this.columns.map(cell(row))));
    const left = this.rows.length - this.body.rows.length;
    Object.assign(this.more, { hidden: !left, textContent: `Show more (${whole(left)} left)` });
    return this.body.rows[position];
  }

  sortBy(index) {
    this.descending = this.sortedBy === index ? !this.descending : Boolean(this.columns[index].figure);
    this.sortedBy = index;
    this.box.closest(".scrolls").scrollTop = 0;
    this.onSort();
    this.draw(this.rows);
    this.box.querySelectorAll("th button")[index].focus({ preventScroll: true });
  }

  showMore() {
    this.rowAt(this.body.rows.length).querySelector("button, input")?.focus();
  }
}
