// The address of each view, such as #/rollout/fleet/upgrade?by=region.

/** @type {Record<Route["view"], (keyof Route)[]>} */
const PATHS = {
  overview: [],
  plugins: [],
  rollout: ["namespace", "name"],
  campaign: ["namespace", "name"],
  site: ["site", "namespace", "name"],
};

/** @type {(keyof Route)[]} */
const OPTIONS = ["by", "search", "state", "like", "offset", "at"];

/** @returns {Route} */
export function currentRoute() {
  const [, path = "", query] = /^#?\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  const [first = "", ...parts] = path.split("/");
  const view = /** @type {Route["view"]} */ (Object.hasOwn(PATHS, first) ? first : "overview");
  const options = new URLSearchParams(query);
  const fields = [...PATHS[view].map((key, at) => [key, parts[at]]), ...OPTIONS.map((key) => [key, options.get(key)])];
  return { view, ...Object.fromEntries(fields.filter(([, value]) => value)) };
}

/** @param {Route} route */
export function href(route) {
  const path = [route.view, ...PATHS[route.view].map((key) => route[key])].filter(Boolean).join("/");
  const query = new URLSearchParams(OPTIONS.flatMap((key) => (route[key] ? [[key, route[key]]] : []))).toString();
  return `#/${route.view === "overview" ? "" : path}${query && `?${query}`}`;
}

/** @param {Subject["kind"]} view @param {Named} subject */
export const hrefOf = (view, { namespace, name }) => href({ view, namespace, name });

/** @param {string} site @param {Named} rollout */
export const siteHref = (site, { namespace, name }) => href({ view: "site", site, namespace, name });

/**
 * The present view with other options, from the start of its list.
 * @param {Partial<Route>} options
 */
export const hrefWith = (options) => href({ ...currentRoute(), offset: "", ...options });

/**
 * Goes there with no entry in the history, so that Back does not undo one letter at a time.
 * @param {Partial<Route>} options
 */
export function refine(options) {
  history.replaceState(null, "", hrefWith(options));
  dispatchEvent(new Event("hashchange"));
}
