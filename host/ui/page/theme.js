// The theme is the system's, until the reader chooses the other.

const system = matchMedia("(prefers-color-scheme: dark)");

export const otherTheme = () => (document.documentElement.dataset.theme === "dark" ? "light" : "dark");

function apply() {
  document.documentElement.dataset.theme = localStorage.getItem("theme") ?? (system.matches ? "dark" : "light");
  dispatchEvent(new Event("themechange"));
}

export function switchTheme() {
  if (system.matches === (otherTheme() === "dark")) localStorage.removeItem("theme");
  else localStorage.setItem("theme", otherTheme());
  apply();
}

system.addEventListener("change", apply);
apply();
