// Fetches the export's files: never a stale or damaged one, and with the cause when one cannot be had.

const missing = (name) => new Error(`${name} is missing. Copy the whole folder.`);
const damaged = (name) => new Error(`${name} is damaged, or from another export. Copy the whole folder again.`);

// Node's fetch reads no files. The module's name is a variable so that bundlers leave it alone.
async function fromDisk(name, url, files = "node:fs/promises") {
  const { readFile } = await import(/* @vite-ignore */ /* webpackIgnore: true */ files);
  return new Response(await readFile(url).catch((error) => Promise.reject(error.code === "ENOENT" ? missing(name) : error)));
}

/** Resolves to a file's content. By default it is the server's copy, which also replaces the browser's. */
export async function download(name, url, cache = "reload", onProgress) {
  const lost = () => Promise.reject(new Error(`The connection failed while loading ${name}. Check it, then reload.`));
  const response = await (url.protocol === "file:" ? fromDisk(name, url) : fetch(url, { cache }).catch(lost));
  if (response.status === 404) throw missing(name);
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

export async function downloadJson(name, url) {
  return new Response(await download(name, url)).json().catch(() => Promise.reject(damaged(name)));
}

/** `expected` is {bytes, sha256}. A cached copy is used if its checksum is right. */
export async function downloadChecked(name, url, expected, onProgress) {
  for (const cache of crypto.subtle ? ["default", "reload"] : ["reload"]) {
    const content = await download(name, url, cache, (bytes) => onProgress?.(Math.min(bytes / expected.bytes, 1)));
    if (await matches(content, expected)) return content;
  }
  throw damaged(name);
}
