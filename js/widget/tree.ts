// The zoomable tree and its mini-map.
//
// Up close, each node in view is an element of its own. From afar, thousands of nodes are drawn
// as a few paths, one for each colour.
import { pointer, select } from "d3-selection";
import { type ZoomTransform, zoom, zoomIdentity } from "d3-zoom";
import { ACTIVITY_NAMES, dress, fill, h, iconButton, MARKS, svg } from "./dom";
import { fold } from "./folding";
import { type Box, disc, layOut, limb, type Spot, similarityScale } from "./layout";
import type { Store } from "./store";

const MOST_IN_DETAIL = 250;
let trees = 0;

export class TreeView {
  readonly element: HTMLElement;
  readonly canvas: SVGSVGElement;
  private readonly prefix = `bonsai-${trees++}-`;
  private readonly limbs = svg("g", "b-limbs");
  private readonly crown = svg("g");
  private readonly world = svg("g", {}, this.limbs, this.crown);
  private readonly legend = h("div", "b-legend");
  private readonly window = svg("rect", "b-window");
  private readonly map = svg("svg", { class: "b-minimap", "aria-label": "Mini-map", role: "img" });
  private readonly zoom = zoom<SVGSVGElement, unknown>().scaleExtent([0.0002, 3]);
  private spots = new Map<number, Spot>();
  private groups = new Map<number, number[]>();
  /** Groups that the user has opened, by their first node. */
  private readonly unfolded = new Set<number>();
  private standing = "";
  private box: Box = { left: 0, right: 1, top: 0, bottom: 1 };
  private view: ZoomTransform = zoomIdentity;
  private isMoved = false;
  private frame = 0;
  // As last seen: a hidden pane measures nothing, and must come back as it was.
  private width = 0;
  private height = 0;

  constructor(
    private readonly store: Store,
    openMenu: (event: MouseEvent) => void,
    signal: AbortSignal,
  ) {
    const pick = (event: MouseEvent) => {
      const spot = this.nearest(event);
      if (spot) store.select(spot.node.id);
      return spot;
    };
    this.canvas = svg(
      "svg",
      {
        class: "b-canvas",
        tabindex: 0,
        role: "tree",
        "aria-label": "Branches. Arrow keys move, and ? lists the commands.",
        onpointerdown: () => this.canvas.focus({ preventScroll: true }),
        // A click redraws the node, so no dblclick event would get here from it.
        onclick: (event: MouseEvent) => pick(event) && event.detail === 2 && this.toggle(),
        oncontextmenu: (event: MouseEvent) => {
          event.preventDefault();
          if (pick(event) || event.button !== 2) openMenu(event);
        },
      },
      this.world,
    );
    const tools = h(
      "div",
      "b-zoom",
      iconButton("plus", "Zoom in", () => this.scale(1.5)),
      iconButton("minus", "Zoom out", () => this.scale(1 / 1.5)),
      iconButton("fit", "Fit the tree", () => this.fit()),
    );
    this.element = h("div", "b-tree", this.canvas, tools, this.map, this.legend);

    this.zoom
      .clickDistance(4)
      .extent(() => [
        [0, 0],
        [this.width, this.height],
      ])
      // The wheel scrolls the notebook until the tree has been clicked.
      .filter((e) =>
        e.type === "wheel" ? e.ctrlKey || document.activeElement === this.canvas : !e.button,
      )
      .on("zoom", ({ transform, sourceEvent }) => {
        this.view = transform;
        this.isMoved ||= Boolean(sourceEvent);
        this.world.setAttribute("transform", String(transform));
        cancelAnimationFrame(this.frame);
        this.frame = requestAnimationFrame(() => this.paint());
      });
    select(this.canvas).call(this.zoom).on("dblclick.zoom", null);
    const jump = (event: PointerEvent) =>
      event.buttons === 1 && this.centre(...pointer(event, this.map));
    dress(this.map, { onpointerdown: jump, onpointermove: jump });

    const resizes = new ResizeObserver(([{ contentRect }]) => {
      if (!contentRect.width || !contentRect.height) return;
      ({ width: this.width, height: this.height } = contentRect);
      if (this.isMoved) this.paint();
      else this.fit();
    });
    resizes.observe(this.element);
    signal.addEventListener("abort", () => resizes.disconnect());
    store.subscribe((change) => {
      const { best, applied } = store.head;
      const isHidden = store.selected !== null && !this.spots.has(store.selected);
      if (change === "tree" || isHidden || this.standing !== `${best} ${applied}`) this.reshape();
      if (change === "selection") this.reveal();
      if (change === "selection" || change === "similarity") this.paint();
    }, signal);
    this.reshape();
  }

  fit(): void {
    const { width, height } = this;
    const { left, right, top, bottom } = this.box;
    this.isMoved = false;
    if (!width || !height) return;
    const k = Math.min(1.2, (width - 16) / (right - left), (height - 44) / (bottom - top));
    const centred = zoomIdentity
      .translate(width / 2, (height - 24) / 2)
      .scale(Math.max(k, 0.0002))
      .translate(-(left + right) / 2, -(top + bottom) / 2);
    select(this.canvas).call(this.zoom.transform, centred);
  }

  scale(factor: number): void {
    const spot = this.spots.get(this.store.selected ?? Number.NaN);
    const isInView = spot && contains(this.visible(), spot);
    this.isMoved = true;
    select(this.canvas).call(
      this.zoom.scaleBy,
      factor,
      isInView ? this.view.apply([spot.x, spot.y]) : undefined,
    );
  }

  /** Folds or unfolds the selected node's group. */
  toggle(): void {
    const { node } = this.store;
    const first = node?.alike ?? node?.id;
    if (first === undefined) return;
    if (!this.unfolded.delete(first)) this.unfolded.add(first);
    this.reshape();
  }

  /** The next node to the left (-1) or right (1) on the selected node's storey. */
  neighbour(direction: number): number | undefined {
    const own = this.spots.get(this.store.selected ?? Number.NaN);
    const row = [...this.spots.values()]
      .filter((spot) => spot.y === own?.y)
      .sort((a, b) => a.x - b.x);
    return row[row.indexOf(own as Spot) + direction]?.node.id;
  }

  private centre(x: number, y: number): void {
    this.isMoved = true;
    select(this.canvas).call(this.zoom.translateTo, x, y);
  }

  private reveal(): void {
    const spot = this.spots.get(this.store.selected ?? Number.NaN);
    if (spot && this.width && !contains(this.visible(), spot, -spot.radius))
      this.centre(spot.x, spot.y);
  }

  private nearest(event: MouseEvent): Spot | undefined {
    const [x, y] = this.view.invert(pointer(event, this.canvas));
    let [best, least]: [Spot | undefined, number] = [undefined, 8 / this.view.k];
    for (const spot of this.spots.values()) {
      const distance = Math.hypot(spot.x - x, spot.y - y) - spot.radius;
      if (distance < least) [best, least] = [spot, distance];
    }
    return best;
  }

  private visible(): Box {
    const [left, top] = this.view.invert([0, 0]);
    const [right, bottom] = this.view.invert([this.width, this.height]);
    return { left, top, right, bottom };
  }

  private reshape(): void {
    const { nodes, head, selected } = this.store;
    const folded = fold(nodes, [head.best, head.applied, selected], this.unfolded);
    this.standing = `${head.best} ${head.applied}`;
    this.groups = folded.groups;
    ({ spots: this.spots, box: this.box } = layOut(folded.nodes));
    const spots = [...this.spots.values()];
    const pots = spots.filter((spot) => !spot.parent).map(pot);
    const twig = ({ x, y, parent }: Spot) =>
      parent ? `M${parent.x | 0} ${parent.y | 0}L${x | 0} ${y | 0}` : "";
    const twigs = spots.map(twig).join("");
    const isLarge = spots.length > 600;
    const limbs = svg(
      "path",
      isLarge ? { class: "b-twigs", d: twigs } : { d: spots.map(limb).join("") },
    );
    fill(this.limbs, limbs, pots);
    const { left, right, top, bottom } = this.box;
    dress(this.map, { viewBox: `${left} ${top} ${right - left} ${bottom - top}` });
    fill(this.map, svg("path", { class: "b-twigs", d: twigs }), this.window);
    if (!this.isMoved) this.fit();
    this.paint();
  }

  private paint(): void {
    const { store } = this;
    const area = this.visible();
    const inView = [...this.spots.values()].filter((spot) => contains(area, spot, 60));
    const scale = similarityScale(store.similarity.values());
    const ring = ({ node }: Spot) => {
      const value = node.id === store.selected ? undefined : store.similarity.get(node.id);
      return value === undefined ? undefined : scale.colour(value);
    };
    const isNotable = ({ node }: Spot) => [store.selected, store.head.best].includes(node.id);
    const enlarged = Math.max(1, 0.7 / this.view.k);
    const isNear = inView.length <= MOST_IN_DETAIL && this.view.k > 0.25;
    if (isNear) {
      fill(
        this.crown,
        inView.map((spot) => this.bud(spot, ring(spot))),
      );
    } else {
      const size = (spot: Spot) =>
        Math.max(spot.radius, (inView.length > 2000 ? 1.5 : 3) / this.view.k);
      const dots = (key: (spot: Spot) => string | undefined, grow: number) =>
        [...Map.groupBy(inView, key)].map(([name, group]) => ({
          name,
          d: name ? group.map((spot) => disc(spot.x, spot.y, size(spot) * grow)).join("") : "",
        }));
      fill(
        this.crown,
        dots(ring, 1.6).map(
          ({ name, d }) => name && svg("path", { class: "b-ring-dots", d, style: `fill: ${name}` }),
        ),
        dots((spot) => spot.node.verdict, 1).map(({ name, d }) =>
          svg("path", { class: "b-dots", d, "data-verdict": name }),
        ),
        inView.filter(isNotable).map((spot) => this.bud(spot, undefined, enlarged)),
      );
    }
    dress(this.canvas, {
      "aria-activedescendant": this.prefix + store.selected,
      "data-far": this.view.k < 0.55,
    });
    const { left, top, right, bottom } = area;
    dress(this.window, { x: left, y: top, width: right - left, height: bottom - top });
    dress(this.map, {
      "data-needed": inView.length < this.spots.size || this.spots.size > 12 || this.isMoved,
    });
    this.paintLegend(scale, isNear);
  }

  private paintLegend(scale: ReturnType<typeof similarityScale>, isNear: boolean): void {
    const { low, high, digits } = scale;
    const { nodes, similarity, measure, selected } = this.store;
    const activities = new Set([...nodes.values()].map((node) => node.activity));
    const verdicts = Map.groupBy(nodes.values(), (node) => node.verdict);
    fill(
      this.legend,
      isNear
        ? [...activities].map((name) =>
            h("span", { "data-activity": name }, h("i"), ACTIVITY_NAMES[name] ?? name),
          )
        : [...verdicts].map(([name, group]) =>
            h("span", { "data-verdict": name }, h("i"), `${group.length} ${name}`),
          ),
      similarity.size > 0 &&
        h(
          "span",
          { class: "b-scale", title: `Borders: similarity of ${measure} to node ${selected}` },
          `${measure} like #${selected}: ${low.toFixed(digits)}`,
          h("b"),
          high.toFixed(digits),
        ),
    );
  }

  private bud(
    { node, x, y, radius, load }: Spot,
    ring: string | undefined,
    zoomed = 1,
  ): SVGElement {
    const { head, selected } = this.store;
    const twin = node.duplicateOf === null ? "" : `same as ${node.duplicateOf}`;
    const standing = node.id === head.applied ? "applied" : node.id === head.best ? "★ best" : "";
    const name = `Node ${node.id}, ${ACTIVITY_NAMES[node.activity] ?? node.activity}, ${node.verdict}`;
    const corner = radius * 0.78;
    const group = this.groups.get(node.id);
    const alike = group && `${group.length} branches behave alike`;
    const members = group && `\n${alike}: ${group.join(", ")}. Double-click to unfold them.`;
    return svg(
      "g",
      {
        id: this.prefix + node.id,
        class: "b-node",
        role: "treeitem",
        "aria-label": [name, standing, twin, alike].filter(Boolean).join(", "),
        "aria-selected": String(node.id === selected),
        "data-id": node.id,
        "data-activity": node.activity,
        "data-verdict": node.verdict,
        "data-duplicate": Boolean(twin),
        transform: `translate(${x} ${y}) scale(${zoomed})`,
      },
      svg("title", {}, `${name}${node.tokens ? `, ${node.tokens} tokens` : ""}${members ?? ""}`),
      group &&
        [8, 4].map((by) => svg("circle", { class: "b-behind", cx: -by, cy: by / 2, r: radius })),
      node.id === selected && svg("circle", { class: "b-halo", r: radius + 7 }),
      ring && svg("circle", { class: "b-ring", r: radius + 3.5, style: `stroke: ${ring}` }),
      svg("circle", { class: "b-body", r: radius }),
      svg("text", { class: "b-id", y: 4.5 }, node.id),
      svg(
        "g",
        { class: "b-badge", transform: `translate(${corner} ${-corner})` },
        svg("circle", { r: 8.5 }),
        svg("path", { d: MARKS[node.verdict] }),
      ),
      group && svg("text", { class: "b-count", y: radius + 19 }, `×${group.length}`),
      node.parent !== null &&
        svg(
          "text",
          {
            class: "b-label",
            "data-standing": Boolean(standing),
            // Limbs leave from above, so a node that has any is labelled on its side.
            ...(load > 1 ? { x: -radius - 9, y: 16, "text-anchor": "end" } : { y: -radius - 14 }),
          },
          (node.warned ? "⚠ " : "") + (standing || twin || short(node.strategy)),
        ),
    );
  }
}

function contains({ left, right, top, bottom }: Box, { x, y }: Spot, margin = 0): boolean {
  return x > left - margin && x < right + margin && y > top - margin && y < bottom + margin;
}

function pot({ x, y }: Spot): SVGElement {
  return svg(
    "g",
    { transform: `translate(${x} ${y})` },
    svg("path", { d: "M-7 0C-9 16 0 24-6 36-9 42-16 44-20 46H20C12 43 8 40 9 32 10 20 6 12 7 0Z" }),
    svg("path", { class: "b-moss", d: "M-38 47Q-22 39-8 43 8 38 38 47Z" }),
    svg("path", {
      class: "b-pot",
      d: "M-48 46H48v5h-4l-5 14q-1 3-5 3h-3v4h-9v-4H-22v4h-9v-4h-3q-4 0-5-3l-5-14h-4Z",
    }),
  );
}

function short(strategy: string): string {
  return strategy.length > 13 ? strategy.slice(strategy.lastIndexOf(" ") + 1) : strategy;
}
