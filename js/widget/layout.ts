// Where each node goes, and the shapes that follow from that. The tree grows upward.
import { hierarchy, tree } from "d3-hierarchy";
import type { Summary } from "./types";

export interface Spot {
  node: Summary;
  x: number;
  y: number;
  radius: number;
  parent: Spot | undefined;
  /** How many nodes it carries, itself included. */
  load: number;
}

export interface Box {
  left: number;
  right: number;
  top: number;
  bottom: number;
}

const ACROSS = 84;
const UP = 104;

export function layOut(nodes: Map<number, Summary>): { spots: Map<number, Spot>; box: Box } {
  const children = new Map<number | null, Summary[]>();
  for (const node of [...nodes.values()].sort((a, b) => a.id - b.id)) {
    if (!children.has(node.parent)) children.set(node.parent, []);
    children.get(node.parent)?.push(node);
  }
  const ground = hierarchy<Summary | null>(null, (node) => children.get(node?.id ?? null));
  const placed = tree<Summary | null>()
    .nodeSize([ACROSS, UP])
    .separation((a, b) => (a.parent === b.parent ? 1 : 1.15))(ground.sum(() => 1));

  // A very wide tree gets taller storeys, or it would be a line once it is fitted.
  const xs = placed.leaves().map((leaf) => leaf.x);
  const width = xs.reduce((a, b) => Math.max(a, b), 0) - xs.reduce((a, b) => Math.min(a, b), 0);
  const stretch = Math.max(1, width / 3 / (UP * Math.max(1, placed.height - 1)));
  const spots = new Map<number, Spot>();
  const box = { left: -60, right: 60, top: -50, bottom: 78 };
  placed.eachBefore(({ data: node, x, depth, value }) => {
    if (!node) return;
    const y = (1 - depth) * UP * stretch;
    const radius = Math.min(27, 15 + Math.sqrt(node.tokens) * 0.36);
    const parent = node.parent === null ? undefined : spots.get(node.parent);
    spots.set(node.id, { node, x, y, radius, parent, load: value ?? 1 });
    box.left = Math.min(box.left, x - 50);
    box.right = Math.max(box.right, x + 50);
    box.top = Math.min(box.top, y - 52);
  });
  return { spots, box };
}

/** A limb from the parent to the node, which tapers and is thicker the more it carries. */
export function limb({ x, y, parent, load }: Spot): string {
  if (!parent) return "";
  const tip = Math.min(5, 1 + Math.log2(load) * 0.7);
  const base = tip + 2.2;
  const [px, py, mid] = [parent.x, parent.y, (y + parent.y) / 2];
  // On a level stretch the thickness has to come from the height, so the two edges bend apart.
  const bend = Math.sign(x - px) * (tip + 1.2);
  const n = (value: number) => Math.round(value * 10) / 10;
  return (
    `M${n(px - base)} ${n(py)}C${n(px - base)} ${n(mid - bend)} ${n(x - tip)} ${n(mid - bend)} ${n(x - tip)} ${n(y)}` +
    `H${n(x + tip)}C${n(x + tip)} ${n(mid + bend)} ${n(px + base)} ${n(mid + bend)} ${n(px + base)} ${n(py)}Z`
  );
}

export function disc(x: number, y: number, radius: number): string {
  const r = radius.toFixed(1);
  return `M${Math.round(x)} ${Math.round(y - radius)}a${r} ${r} 0 1 0 .1 0z`;
}

/**
 * Pale to deep blue over the values at hand, so that 0.97 and 0.99 can be told apart.
 * Red and green are for verdicts alone.
 */
export function similarityScale(values: Iterable<number>) {
  let [low, high] = [1, 0];
  for (const value of values) [low, high] = [Math.min(low, value), Math.max(high, value)];
  if (high - low < 1e-6) [low, high] = [Math.min(low, 0.999), 1];
  const digits = Math.min(5, Math.max(2, Math.ceil(-Math.log10(high - low)) + 1));
  const colour = (value: number) => {
    const share = Math.round(((value - low) / (high - low)) * 12) / 12;
    return `color-mix(in srgb, #3d6fe0 ${Math.round(18 + 82 * share)}%, var(--b-paper))`;
  };
  return { low, high, digits, colour };
}
