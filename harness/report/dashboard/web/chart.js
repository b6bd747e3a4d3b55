"use strict";

/** A step line: each night holds its value across its own width, so one night shows too. */
function steps(values, top, width, height) {
  const step = width / values.length;
  const y = (value) => (height - (height * value) / top).toFixed(1);
  return values
    .map((value, i) => `${i ? "V" : "M0 "}${y(value)}H${((i + 1) * step).toFixed(1)}`)
    .join("");
}

function sparkline(values) {
  const top = Math.max(1, ...values);
  const step = Math.min(7, 90 / values.length);
  const width = Math.max(4, values.length) * step;
  return svg("svg", { class: "spark", width, height: 20, "aria-hidden": "true" },
    values.map((value, i) => {
      const height = Math.max(1, (20 * value) / top);
      const x = width - (values.length - i) * step;
      return svg("rect", { x, y: 20 - height, width: step - 1, height });
    }));
}

/** The least of 1, 2, 3 and so on to 10, times a power of ten, that is not below the value. */
function roundedUp(value) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return Math.max(1, Math.ceil(value / unit)) * unit;
}

/** One or two series over the nights. The caption reads out the night under the pointer. */
function chart(title, nights, series) {
  const [width, height] = [300, 90];
  const top = roundedUp(Math.max(...series.flat()));
  const value = h("b");
  const when = h("span.muted");
  const cursor = svg("rect", { class: "cursor", y: 0, height, width: width / nights.length });
  const point = (i) => {
    value.textContent = series.map((values) => count(values[i])).join(" / ");
    when.textContent = `${nights[i].night} · ${nights[i].version}`;
    cursor.setAttribute("x", (i * width) / nights.length);
  };
  point(nights.length - 1);
  const lines = series.map((values) => steps(values, top, width, height));
  const plot = svg("svg", {
    viewBox: `0 0 ${width} ${height}`,
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": `${title}, by night`,
    pointermove: ({ clientX }) => {
      const box = plot.getBoundingClientRect();
      const i = Math.floor(((clientX - box.left) / box.width) * nights.length);
      point(Math.max(0, Math.min(nights.length - 1, i)));
    },
    pointerleave: () => point(nights.length - 1),
  }, cursor, svg("path", { class: "area", d: `${lines[0]}V${height}H0z` }),
  lines.map((d, i) => svg("path", { class: i ? "line second" : "line", d })));
  return h("figure.card.chart", null,
    h("figcaption", null, h("span", null, title), value, when),
    h("div.axis", null, count(top)), plot,
    h("div.axis", null, [nights[0], nights.at(-1)].map(({ started }) => h("span", null, started.slice(0, 10)))));
}
