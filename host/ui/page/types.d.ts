// What the server sends and takes. `src/view.rs` and `src/order.rs` have the other side.

type Time = string;
type Counts = Record<string, number>;
type Tone = "good" | "busy" | "idle" | "warn" | "bad" | "aside";
type Verb = "pause" | "resume" | "cancel" | "retry" | "skip" | "approve" | "freeze" | "unfreeze";

interface Named {
  namespace: string;
  name: string;
}

interface Subject extends Named {
  kind: "rollout" | "campaign";
}

/** Where the reader is. */
interface Route extends Partial<Named> {
  view: "overview" | "rollout" | "site" | "campaign" | "plugins";
  site?: string;
  by?: string;
  search?: string;
  state?: string;
  like?: string;
  offset?: string;
  at?: Time;
}

interface Answer {
  revision: number;
  now: Time;
  source:
    | { kind: "hub"; user: string; namespace: string }
    | { kind: "saved"; name: string }
    | { kind: "simulation"; start: Time; end: Time };
  outage: { since: Time; cause: string } | null;
  gaps: string[];
  view:
    | OverviewView
    | RolloutView
    | SiteView
    | CampaignView
    | { kind: "plugins"; plugins: PluginEntry[] }
    | { kind: "loading" }
    | { kind: "missing"; message: string };
}

interface Paged<Row> {
  offset: number;
  total: number;
  rows: Row[];
}

interface Offer {
  verb: Verb;
  stage: string | null;
}

interface Cause {
  why: string;
  details: string[];
  remedy: string | null;
}

interface RequestRecord {
  verb: Verb;
  by: string;
  at: Time;
  reason?: string;
  subject?: string;
  until?: Time;
}

interface Card extends Named {
  phase: string;
  message: string;
  counts: Counts;
  startedAt: Time | null;
  endedAt: Time | null;
}

interface RolloutCard extends Card {
  deadline: Time | null;
  estimatedEnd: Time | null;
  campaign: string | null;
}

interface Ring {
  name: string;
  phase: string;
  counts: Counts;
  startedAt: Time | null;
  passedAt: Time | null;
  soakEnd: Time | null;
  approvedBy: string;
}

interface CampaignCard extends Card {
  hops: string[];
  rings: Ring[];
}

interface OverviewView {
  kind: "overview";
  needs: { need: "approval" | "hold" | "failure" | "invalid"; subject: Subject; text: string }[];
  needCount: number;
  /** Whether something could not be read, which may need a person too. */
  isPartial: boolean;
  freezes: RequestRecord[];
  campaigns: CampaignCard[];
  rollouts: Paged<RolloutCard>;
  fleet: {
    sites: number;
    unavailable: number;
    inFlight: number;
    stragglers: number;
    versions: { version: string | null; sites: number }[];
  };
  offers: Offer[];
}

interface SiteRow {
  name: string;
  state: string;
  reason: string;
  batch: number | null;
  step: string | null;
  startedAt: Time | null;
  endedAt: Time | null;
  deadline: Time | null;
}

type Cell = [name: string, state: string, isFound: boolean];

interface Slice {
  selector: string;
  aliases: string[];
  failed: number;
  sites: number;
  othersFailed: number;
  others: number;
}

interface Failure {
  state: string;
  step: string | null;
  reason: string;
  details: string[];
  count: number;
  examples: string[];
  shared: Slice[];
}

interface ProgressPoint {
  at: Time;
  complete: number;
  failed: number;
  inFlight: number;
}

interface RolloutView {
  kind: "rollout";
  card: RolloutCard;
  batch: number | null;
  batches: number | null;
  obstacles: Cause[];
  warnings: string[];
  explanation: Cause[];
  failures: Failure[];
  otherFailures: number;
  shared: Slice[];
  progress: ProgressPoint[];
  steering: RequestRecord[];
  offers: Offer[];
  sites: Paged<SiteRow> & { labels: string[]; groups: { title: string; cells: Cell[] }[]; searchError: string | null };
}

interface Turn extends Named {
  site: SiteRow;
  steps: string[];
  passed: number;
  causes: Cause[];
  offers: Offer[];
}

interface SiteView {
  kind: "site";
  name: string;
  version: string | null;
  available: boolean | null;
  labels: Record<string, string> | null;
  turn: Turn | null;
  history: {
    namespace: string;
    rollout: string;
    attempt: number;
    at: Time | null;
    state: string;
    step: string | null;
    reason: string | null;
    details: string[];
    isKept: boolean;
  }[];
}

interface CampaignView {
  kind: "campaign";
  card: CampaignCard;
  causes: Cause[];
  hops: { version: string; steps: string[]; counts: Counts | null }[];
  hubs: { name: string; state: string; message: string; isHeld: boolean; counts: Counts }[];
  rollouts: {
    name: string;
    ring: string;
    version: string;
    createdAt: Time;
    endedAt: Time | null;
    completed: number;
    failed: number;
    isKept: boolean;
  }[];
  plan: {
    likelyEnd: Time | null;
    lateEnd: Time | null;
    rings: { name: string; opensAt: Time | null; passesAt: Time | null }[];
  } | null;
  steering: RequestRecord[];
  offers: Offer[];
}

interface PluginEntry {
  name: string;
  health: string;
  message: string | null;
  version: string;
  digest: string;
  hookPoints: string[];
  isMonitored: boolean;
  grants: Record<string, unknown> | null;
  calls: { at: Time | null; point: string; rollout: string; verdict: string; message: string }[] | null;
}

interface Order extends Offer {
  subject?: Subject;
  reason: string;
  sites?: string[];
  selector?: string;
  until?: Time;
  relapsed?: boolean;
}

interface Outcome {
  effects?: { headline: string; lists: [heading: string, names: string[]][]; notes: string[] }[];
  refusal?: string;
}

/** What `h` makes. */
interface Tag {
  tag: string;
  props: Record<string, unknown>;
  children: (Tag | string)[];
}

type Child = Tag | string | number | false | null | undefined | Child[];
