import path from "node:path";

const TYPES = { ".css": "text/css", ".html": "text/html", ".js": "text/javascript" };

export function resolveFile(root, url) {
  const file = path.join(root, url);
  if (!file.startsWith(root + path.sep)) {
    throw new Error(`${url} is outside the public folder`);
  }
  return file;
}

export function contentType(file) {
  return TYPES[path.extname(file)] ?? "application/octet-stream";
}
