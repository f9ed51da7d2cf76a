// What the kernel sends. bonsai_nb/ui/state.py makes it.

export type Verdict =
  | "PASS"
  | "PARTIAL"
  | "FAIL"
  | "UNCHECKED"
  | "INVALID"
  | "REPRODUCED"
  | "NOT_REPRODUCED"
  | "INCONCLUSIVE";
export type Activity = "fix" | "tests" | "refactor" | "exceptions";
export type Measure = "text" | "behaviour";

export interface Summary {
  id: number;
  parent: number | null;
  activity: string;
  strategy: string;
  tokens: number;
  verdict: Verdict;
  duplicateOf: number | null;
  warned: boolean;
  stamp: number;
}

export interface Head {
  name: string;
  source: "code" | "file" | "folder" | null;
  main: string | null;
  canApply: boolean;
  check: string;
  checkKind: "given" | "inline" | "model" | "none";
  confinement: string;
  best: number | null;
  applied: number | null;
  undo: string | null;
  redo: string | null;
  earlier: number;
  model: string;
  connection: { ok: boolean; text: string } | null;
  instructions: number;
  jobs: { id: number; title: string; clicked: boolean; steps: Record<string, string> }[];
  notice: { id: number; text: string } | null;
  origin: string;
  agent: {
    runs: { id: number; task: string; state: string; steps: number }[];
    /** The newest conversation, oldest run first. */
    latest: AgentRun[] | null;
    /** The node that the agent is at, while that is the newest. */
    follow: number | null;
    open: boolean;
    asks: boolean;
  };
}

export interface AgentRun {
  id: number;
  task: string;
  steps: AgentStep[];
  /** Null where the conversation forked before the run's end. */
  state: string | null;
  ok: boolean;
  summary: string;
  pending: number | null;
  canResume: boolean;
  node: number | null;
}

export interface AgentStep {
  number: number;
  title: string;
  thought: string;
  finished: boolean;
  failure: string;
  node: number | null;
  sent: number;
  reused: number;
  written: number;
}

export interface Test {
  name: string;
  outcome: string;
  message: string | null;
}

export interface Result {
  tests: Test[];
  total: number;
  passed: number;
  output: string;
  milliseconds: number;
  confinement: string;
  runs: number;
}

export interface SourceFile {
  path: string;
  code: string;
  language: string;
  covered: number[];
}

export interface Details {
  id: number;
  stamp: number;
  reason: string;
  files: SourceFile[];
  otherPaths: string[];
  diffParent: string;
  diffRoot: string;
  made: Record<"model" | "hint" | "prompt" | "reply" | "reasoning" | "warning", string> &
    Record<"prompt_tokens" | "cached_tokens" | "tokens" | "milliseconds", number>;
  result: Result | null;
  ownResult: Result | null;
  editedTests: string[];
  waived: string[];
  coverage: { name: string; ran: number; of: number }[];
}

export interface Offer {
  name: string;
  source: string;
  note: string;
  needs_download: boolean;
  url: string;
}

export interface Update {
  type: "update";
  number: number;
  whole?: boolean;
  head: Head;
  nodes: Summary[];
  removed: number[];
  details?: Details[];
  version?: number;
  events?: { id: string }[];
}

export interface Answer {
  type: "answer";
  id: string;
  value?: unknown;
  error?: string;
  consent?: "trust" | "download";
  cancelled?: boolean;
}

export type Message = Update | Answer | { type: "picture"; data: Record<string, string> };
