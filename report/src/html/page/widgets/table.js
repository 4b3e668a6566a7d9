// A table that sorts, follows the keyboard and builds only the rows in view.

import { html } from "../core/dom.js";
import { adjust, setting } from "../core/state.js";
import { entry } from "../model/costs.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} key
 * @property {string} title
 * @property {string} width A CSS grid track.
 * @property {(row: Row, room: number) => import("../core/dom.js").Child} cell It is given its width in pixels.
 * @property {(row: Row) => number | string} [value] What it sorts by.
 * @property {boolean} [numeric]
 * @property {string} [hint]
 */

/**
 * @template Row
 * @typedef {object} Table
 * @property {string} id
 * @property {string} label
 * @property {Row[]} rows
 * @property {(Column<Row> | false | undefined)[]} columns
 * @property {string} [sort] The key of the column that it starts sorted by. Without one, rows keep their order.
 * @property {(row: Row, event: MouseEvent | KeyboardEvent) => void} [open]
 * @property {Row} [current] It is marked, and brought into view when it changes.
 * @property {(row: Row) => number} [rank] Rows of a lower rank come first, whatever the table is sorted by.
 * @property {(row: Row) => string} [rowClass]
 * @property {string} [subject] The table keeps its place for each subject, which is the chosen function otherwise.
 * @property {string} [empty]
 */

const ROW_HEIGHT = 24;
/** Shorter tables are built whole, so that the browser's own search works in them. */
const WHOLE_UP_TO = 400;
const SPARE_ROWS = 20;

/** @type {Map<string, { top: number, cursor: number, current: number }>} */
const places = new Map();

/**
 * @template Row
 * @param {Table<Row>} spec
 */
export function table(spec) {
  if (spec.rows.length === 0) return html("p", { id: spec.id, class: "empty" }, spec.empty ?? "Nothing to show.");
  return new TableView(spec).element;
}

/** @template Row */
class TableView {
  /** @param {Table<Row>} spec */
  constructor(spec) {
    this.spec = spec;
    this.columns = spec.columns.filter((column) => !!column);
    const order = setting(`sort-${spec.id}`) || spec.sort || "";
    this.reversed = order.startsWith("-");
    this.sortedBy = spec.sort ? this.columns.find(({ key }) => key === order.replace(/^-/, "")) : undefined;
    this.sortedBy ??= this.columns.find(({ key }) => key === spec.sort);
    this.rows = this.sortedRows();
    const subject = `${spec.id} ${order} ${spec.subject ?? setting("fn")}`;
    this.place = entry(places, subject, () => ({ top: 0, cursor: 0, current: -1 }));
    /** @type {number[]} */
    this.rooms = [];
    this.builtFrom = -1;
    this.body = html("div", { class: "rows", role: "rowgroup", style: `height:${this.rows.length * ROW_HEIGHT}px` });
    this.element = this.frame();
  }

  /** Numbers start with the greatest and text with the first. */
  sortedRows() {
    const value = this.sortedBy?.value;
    if (!value) return this.spec.rows;
    const sign = this.descends() ? -1 : 1;
    const keyed = this.spec.rows.map((row) => ({ row, key: value(row), rank: this.spec.rank?.(row) ?? 0 }));
    keyed.sort((a, b) => a.rank - b.rank || (a.key < b.key ? -sign : a.key > b.key ? sign : 0));
    return keyed.map(({ row }) => row);
  }

  descends() {
    return !!this.sortedBy?.numeric !== this.reversed;
  }

  frame() {
    const tracks = this.columns.map((column) => column.width).join(" ");
    const head = html("div", { class: "row head", role: "row" }, ...this.columns.map((column) => this.heading(column)));
    const attributes = {
      ...{ id: this.spec.id, class: `table${this.spec.open ? " opens" : ""}`, role: "grid", tabindex: 0 },
      ...{ "aria-label": this.spec.label, "aria-rowcount": this.rows.length + 1 },
      style: `--tracks:${tracks};--row:${ROW_HEIGHT}px`,
      attached: () => this.restore(),
      scroll: () => this.build(),
      keydown: (/** @type {KeyboardEvent} */ event) => this.press(event),
    };
    return html("div", attributes, html("div", { class: "sheet" }, head, this.body));
  }

  /** @param {Column<Row>} column */
  heading(column) {
    const sorted = column === this.sortedBy;
    const attributes = {
      ...{ class: column.numeric ? "cell numeric" : "cell", role: "columnheader", title: column.hint },
      "aria-sort": sorted && (this.descends() ? "descending" : "ascending"),
    };
    if (!column.value || !this.spec.sort) return html("div", attributes, column.title);
    const click = () => adjust({ [`sort-${this.spec.id}`]: (sorted && !this.reversed ? "-" : "") + column.key });
    return html("div", attributes, html("button", { id: `${this.spec.id}-by-${column.key}`, click }, column.title));
  }

  restore() {
    this.rooms = [...this.element.querySelectorAll(".head > .cell")].map((cell) => cell.clientWidth - 16);
    this.element.scrollTop = this.place.top;
    const current = this.spec.current === undefined ? -1 : this.rows.indexOf(this.spec.current);
    // A list that has just been sorted or searched is read from its top.
    const isFresh = !!this.spec.sort && this.place.current === -1;
    const hasChanged = current >= 0 && current !== this.place.current;
    this.place.current = current >= 0 ? current : -2;
    if (hasChanged && !(isFresh && (this.spec.rank || setting(`sort-${this.spec.id}`)))) {
      this.place.cursor = current;
      const above = current * ROW_HEIGHT - this.element.scrollTop;
      const hidden = above < 0 || above > this.element.clientHeight - 2 * ROW_HEIGHT;
      if (hidden) this.element.scrollTop = current * ROW_HEIGHT - this.element.clientHeight / 2;
    }
    this.build();
  }

  build() {
    this.place.top = this.element.scrollTop;
    const whole = this.rows.length <= WHOLE_UP_TO;
    const step = Math.floor(this.place.top / ROW_HEIGHT / SPARE_ROWS);
    const from = whole ? 0 : Math.max(0, step - 1) * SPARE_ROWS;
    if (from !== this.builtFrom) {
      const length = whole ? WHOLE_UP_TO : Math.ceil(innerHeight / ROW_HEIGHT) + 3 * SPARE_ROWS;
      this.builtFrom = from;
      this.body.style.paddingTop = `${from * ROW_HEIGHT}px`;
      this.body.replaceChildren(...this.rows.slice(from, from + length).map((row, at) => this.row(row, from + at)));
    }
    this.body.querySelector(".cursor")?.classList.remove("cursor");
    this.body.children[this.place.cursor - from]?.classList.add("cursor");
    this.element.setAttribute("aria-activedescendant", `${this.spec.id}-row-${this.place.cursor}`);
  }

  /** @param {Row} row @param {number} index */
  row(row, index) {
    const attributes = {
      ...{ id: `${this.spec.id}-row-${index}`, class: `row ${this.spec.rowClass?.(row) ?? ""}`, role: "row" },
      ...{ "aria-rowindex": index + 2, "aria-selected": row === this.spec.current && "true" },
      click: (/** @type {MouseEvent} */ event) => {
        this.place.cursor = index;
        this.build();
        if (getSelection()?.isCollapsed !== false) this.spec.open?.(row, event);
      },
    };
    const cells = this.columns.map(({ key, numeric, cell }, at) =>
      html(
        "div",
        { class: numeric ? "cell numeric" : "cell", role: "gridcell", "data-column": key },
        cell(row, this.rooms[at]),
      ),
    );
    return html("div", attributes, ...cells);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (event.target !== this.element || event.altKey) return;
    const page = Math.max(1, Math.floor(this.element.clientHeight / ROW_HEIGHT) - 2);
    /** @type {Record<string, number | undefined>} */
    const steps = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1, PageDown: page, PageUp: -page, End: 1e9, Home: -1e9 };
    const opens = event.key === "Enter" || event.key === " ";
    if (!opens && steps[event.key] === undefined) return;
    event.preventDefault();
    this.place.cursor = Math.max(0, Math.min(this.rows.length - 1, this.place.cursor + (steps[event.key] ?? 0)));
    if (opens) return this.spec.open?.(this.rows[this.place.cursor], event);
    const top = this.place.cursor * ROW_HEIGHT;
    this.element.scrollTop = Math.min(top, Math.max(this.place.top, top + 2 * ROW_HEIGHT - this.element.clientHeight));
    this.build();
  }
}
