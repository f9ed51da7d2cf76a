// Which nodes of a wide tree are drawn. The kernel says which behave alike.
import type { Summary } from "./types";

const WIDE = 10; // children of one node

export interface Folded {
  nodes: Map<number, Summary>;
  /** For a node that is drawn in the place of others, all of them with itself. */
  groups: Map<number, number[]>;
}

/** A group is drawn as its most notable member. `notable` comes most notable first. */
export function fold(
  all: Map<number, Summary>,
  notable: (number | null)[],
  unfolded: Set<number>,
): Folded {
  const nodes = new Map(all);
  const groups = new Map<number, number[]>();
  for (const siblings of Map.groupBy(all.values(), (node) => node.parent).values()) {
    if (siblings.length <= WIDE) continue;
    for (const [first, members] of Map.groupBy(siblings, (node) => node.alike ?? node.id)) {
      if (members.length < 2 || unfolded.has(first)) continue;
      const ids = members.map((node) => node.id);
      const kept = notable.filter((id): id is number => ids.includes(id as number));
      const face = kept[0] ?? first;
      const hidden = ids.filter((id) => id !== face && !kept.includes(id));
      for (const id of hidden) nodes.delete(id);
      if (hidden.length) groups.set(face, [face, ...hidden]);
    }
  }
  return { nodes, groups };
}
