"use strict";

const root = document.currentScript.dataset.root;

// A browser may refuse storage to a page on disk.
function stored(action) {
  try {
    return action(localStorage);
  } catch {
    return null;
  }
}

document.documentElement.style.colorScheme = stored((storage) => storage.getItem("anefw-theme")) ?? "";

function switchTheme() {
  const style = document.documentElement.style;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
  stored((storage) => storage.setItem("anefw-theme", style.colorScheme));
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

document.addEventListener("DOMContentLoaded", () => {
  document.getElementById("theme").addEventListener("click", switchTheme);
});
