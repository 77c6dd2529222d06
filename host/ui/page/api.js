// Talks to the server. The key is kept in localStorage, which unlike a cookie belongs to this port alone.

const PATIENCE_MS = 60_000;

/** @param {string} key */
export const setKey = (key) => localStorage.setItem("key", key.trim());

/** The server does not know this browser's key. */
export class Locked extends Error {}

/** @param {string} path @param {object} body */
async function post(path, body) {
  const key = localStorage.getItem("key");
  if (!/^\w+$/.test(key ?? "")) throw new Locked();
  const reply = await fetch(path, {
    method: "POST",
    headers: { authorization: `Bearer ${key}`, "content-type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(PATIENCE_MS),
  });
  if (reply.status === 401) throw new Locked();
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}

/**
 * @param {Route} route
 * @param {number} [after] A revision.
 * @returns {Promise<Answer | null>} `null` if that revision is still the latest.
 */
export function fetchView(route, after) {
  return post("api/view", { ...route, offset: Math.max(0, Number(route.offset) | 0), after });
}

/**
 * @param {Order} order
 * @param {boolean} dryRun
 * @returns {Promise<Outcome>}
 */
export async function steer(order, dryRun) {
  try {
    return await post("api/steer", { ...order, dryRun });
  } catch (error) {
    const doubt = dryRun ? "" : " It may have been carried out: look before you try again.";
    return { refusal: `There is no answer from tranche ui (${error}).${doubt}` };
  }
}
