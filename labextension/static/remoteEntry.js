// The entry point that JupyterLab loads. A bundler usually writes this file. We need none, since
// JupyterLab shares every library that the plugins use.
(() => {
  // Browsers keep these files for a year, so package.json puts a hash of them in the address.
  const entry = new URL(document.currentScript.src);
  let sharedScope;

  /** Return one of the libraries that JupyterLab shares. */
  async function library(name) {
    const [version] = Object.values(sharedScope[name]);
    return (await version.get())();
  }

  /** Return a list with the plugin of one file. It is empty if that fails, so the other still starts. */
  async function pluginIn(file) {
    try {
      const module = await import(new URL(file + entry.search, entry));
      return [await module.makePlugin(library)];
    } catch (error) {
      console.warn(`nbbench: ${file} is left out.`, error);
      return [];
    }
  }

  window._JUPYTERLAB ??= {};
  window._JUPYTERLAB.nbbench = {
    init(scope) {
      sharedScope = scope;
    },
    async get() {
      const plugins = await Promise.all(["highlighting.js", "saving.js"].map(pluginIn));
      return () => ({ __esModule: true, default: plugins.flat() });
    },
  };
})();
