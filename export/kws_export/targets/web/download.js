// Fetches the export's files: never a stale or damaged one, and with the cause when one cannot be had.

async function fetched(name, cache, onProgress) {
  const lost = () => Promise.reject(new Error(`The connection failed while loading ${name}. Check it, then reload.`));
  const response = await fetch(new URL(name, import.meta.url), { cache }).catch(lost);
  if (response.status === 404) throw new Error(`${name} is missing. Copy the whole folder.`);
  if (!response.ok) throw new Error(`The server answered ${response.status} for ${name}.`);
  const reader = response.body.getReader();
  const chunks = [];
  for (let part, bytes = 0; !(part = await reader.read().catch(lost)).done; ) {
    chunks.push(part.value);
    onProgress?.((bytes += part.value.length));
  }
  return new Blob(chunks).arrayBuffer();
}

async function matches(content, { bytes, sha256 }) {
  if (!crypto.subtle) return content.byteLength === bytes; // it is there only on localhost and HTTPS
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", content));
  return Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("") === sha256;
}

const damaged = (name) => new Error(`${name} is damaged, or from another export. Copy the whole folder again.`);

/** Resolves to the server's copy of a file, which also replaces the browser's. */
export const download = (name) => fetched(name, "reload");

export async function downloadJson(name) {
  return new Response(await download(name)).json().catch(() => Promise.reject(damaged(name)));
}

/** From {name: {bytes, sha256}} to {name: content}. A cached copy is used if its checksum is right. */
export async function downloadChecked(files, onProgress) {
  const total = Object.values(files).reduce((sum, { bytes }) => sum + bytes, 0);
  const loaded = {};
  const checked = async ([name, expected]) => {
    const progress = (bytes) => {
      loaded[name] = Math.min(bytes, expected.bytes);
      onProgress?.(Object.values(loaded).reduce((a, b) => a + b) / total);
    };
    for (const cache of crypto.subtle ? ["default", "reload"] : ["reload"]) {
      const content = await fetched(name, cache, progress);
      if (await matches(content, expected)) return [name, content];
    }
    throw damaged(name);
  };
  return Object.fromEntries(await Promise.all(Object.entries(files).map(checked)));
}
