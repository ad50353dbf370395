// Keeps a panel's static output up to date, since that is what a saved notebook holds.
//
// The kernel replaces that output by its display id. A page forgets those ids when it is reloaded,
// or when the cell is moved. Our id also stands in the output's HTML, so it can be found there.

export async function makePlugin(library) {
  const { INotebookTracker } = await library("@jupyterlab/notebook");
  return {
    id: "nbbench:saving",
    description: "Keeps the saved output of %%nbbench cells up to date after a reload.",
    autoStart: true,
    requires: [INotebookTracker],
    activate(app, notebooks) {
      const follow = (panel) => {
        panel.sessionContext.iopubMessage.connect((_, message) => applyUpdate(panel.model, message));
        Promise.all([panel.context.ready, panel.sessionContext.ready]).then(() => catchUp(panel));
      };
      notebooks.forEach(follow);
      notebooks.widgetAdded.connect((_, panel) => follow(panel));
    },
  };
}

/** Ask for the updates that came while the page was closed. A kernel without nbbench does nothing. */
function catchUp({ model, sessionContext }) {
  const isOurs = (output) => String(output.data?.["text/html"]).startsWith('<div class="nbbench-static ');
  if ([...model.cells].some(({ outputs }) => outputs?.toJSON().some(isOurs))) {
    const code = 'getattr(__import__("sys").modules.get("nbbench._notebook.static"), "send_again", int)()';
    sessionContext.session?.kernel?.requestExecute({ code, silent: true, stop_on_error: false });
  }
}

function applyUpdate(notebook, { header, content }) {
  const id = content.transient?.display_id;
  if (!notebook || header.msg_type !== "update_display_data" || !id?.startsWith("nbbench-")) {
    return;
  }
  for (const { outputs } of notebook.cells) {
    for (let index = 0; index < (outputs?.length ?? 0); index++) {
      const html = String(outputs.get(index).data["text/html"]);
      // If the page knew the id, it has applied the update itself.
      if (html.startsWith(`<div class="nbbench-static ${id}">`) && html !== content.data["text/html"]) {
        outputs.set(index, { output_type: "display_data", data: content.data, metadata: content.metadata });
      }
    }
  }
}
