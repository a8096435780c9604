// A line chart with a logarithmic vertical axis.

const CHART = { height: 250, left: 58, right: 24, top: 12, bottom: 42 };

/** An axis has `ticks`, a `label` for each, and the `share` of its length at which a value lies. */
function logAxis(values, most) {
  const low = Math.floor(Math.log10(Math.min(...values)));
  const high = Math.max(low + 1, Math.ceil(Math.log10(Math.max(...values))));
  const step = Math.ceil((high - low) / most);
  const powers = Array.from(
    { length: Math.floor((high - low) / step) + 1 },
    (_, k) => high - k * step,
  );
  return {
    ticks: powers.map((power) => Number(`1e${power}`)),
    label: (tick) =>
      tick >= 0.01 && tick < 1e6 ? number(tick) : tick.toExponential().replace("+", ""),
    share: (value) => (Math.log10(value) - low) / (high - low),
  };
}

function linearAxis(values, most) {
  const high = Math.max(1, ...values);
  const unit = 10 ** Math.max(0, Math.floor(Math.log10(high / most)));
  const step = [1, 2, 5, 10].map((k) => k * unit).find((each) => high / each <= most);
  return {
    ticks: Array.from({ length: Math.floor(high / step) + 1 }, (_, k) => k * step),
    label: number,
    share: (value) => value / high,
  };
}

/** `goal` is a level to mark, as a value and its label. `describe(k)` tells of point k. */
function lineChart({ xs, ys, xLabel, yLabel, xAxis, goal = null, describe }) {
  const last = xs.length - 1;
  const label = `${yLabel} by ${xLabel}, from ${describe(0)} to ${describe(last)}`;
  const holder = el("div", { class: "chart", role: "img", "aria-label": label });
  const text = (x, y, anchor, content, more = {}) =>
    svg("text", { x, y, "text-anchor": anchor, ...more }, content);

  onWidth(holder, (width) => {
    const { height, left, top } = CHART;
    const [right, bottom] = [width - CHART.right, height - CHART.bottom];
    const across = xAxis(xs, Math.max(2, Math.floor(width / 80)));
    const up = logAxis(goal ? [...ys, goal.value] : ys, 6);
    const x = (value) => left + across.share(value) * (right - left);
    const y = (value) => bottom - up.share(value) * (bottom - top);
    const level = (value, style) =>
      svg("line", { x1: left, x2: right, y1: y(value), y2: y(value), class: style });
    const dot = (k) =>
      svg(
        "circle",
        { cx: x(xs[k]), cy: y(ys[k]), r: 4, class: k === last ? "end" : "" },
        svg("title", {}, describe(k)),
      );
    const upright = { transform: "rotate(-90)" };
    const drawing = svg(
      "svg",
      { width, height },
      up.ticks.map((tick) => [
        level(tick, "rule"),
        text(left - 6, y(tick) + 4, "end", up.label(tick)),
      ]),
      across.ticks.map((tick) => text(x(tick), bottom + 17, "middle", across.label(tick))),
      text((left + right) / 2, height - 4, "middle", xLabel),
      text(-(top + bottom) / 2, 11, "middle", yLabel, upright),
      goal && [level(goal.value, "goal"), text(left + 6, y(goal.value) - 6, "start", goal.label)],
      svg("polyline", { points: xs.map((value, k) => `${x(value)},${y(ys[k])}`).join(" ") }),
      xs.map((_, k) => dot(k)),
    );
    refill(holder, drawing);
  });
  return holder;
}
