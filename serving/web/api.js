import { $ } from "./dom.js";

let asking = null;

function askForToken() {
  asking ??= new Promise((resolve) => {
    $("login").onclose = () => {
      sessionStorage.token = $("token").value.trim();
      $("token").value = "";
      asking = null;
      resolve();
    };
    $("login").showModal();
  });
  return asking;
}

/** XMLHttpRequest, since fetch cannot tell how much of an upload is sent. */
function send(method, path, { json, file, onProgress, signal }) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open(method, path);
    request.responseType = "json";
    if (sessionStorage.token) request.setRequestHeader("Authorization", `Bearer ${sessionStorage.token}`);
    if (json) request.setRequestHeader("Content-Type", "application/json");
    if (onProgress) request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    signal?.addEventListener("abort", () => request.abort());
    request.onload = () => resolve(request);
    request.onabort = () => reject(signal.reason);
    request.onerror = () => reject(Object.assign(new Error("The server does not answer."), { mayPass: true }));
    request.send(json ? JSON.stringify(json) : file);
  });
}

export async function call(method, path, options = {}) {
  for (;;) {
    const { status, response } = await send(method, path, options);
    if (status < 400) return response;
    if (status !== 401) {
      const message = response?.detail ?? `The server answered ${status}.`;
      throw Object.assign(new Error(message), { mayPass: status >= 500 });
    }
    await askForToken();
  }
}
