// Colours a %%nbbench cell: its options, CUDA above the line "--- python", and Python below.

const MAGIC = /^\s*%%nbbench\b/;
// These follow nbbench/_syntax/cell.py. Blank lines and comments may stand between the options.
const OPTIONS = /^\s*%%nbbench.*(\n([ \t]*(#[ \t].*)?\n)*[ \t]*--?(?!python\s)[A-Za-z].*)*/;
const SEPARATOR = /^[ \t]*(-{2,}|[–—]-?)[ \t]*python[ \t]*(#.*)?$/im;
const DECLARES_VARIANT = /\b(variant|baseline)\(/;

// C++ does not know these.
const CUDA_WORDS =
  /\b(__(global|device|host|shared|constant|managed|restrict|forceinline|noinline|launch_bounds)__|threadIdx|blockIdx|blockDim|gridDim|warpSize|__syncthreads|__syncwarp)\b/g;

/** Return the offsets at which a cell's options end, its CUDA ends and its Python starts. */
function partsOf(text) {
  const optionsEnd = OPTIONS.exec(text)?.[0].length ?? 0;
  const separator = SEPARATOR.exec(text);
  if (separator) {
    return { optionsEnd, cudaEnd: separator.index, pythonStart: separator.index + separator[0].length };
  }
  const isAllPython = !text.includes("__global__") && DECLARES_VARIANT.test(text);
  const cudaEnd = isAllPython ? optionsEnd : text.length;
  return { optionsEnd, cudaEnd, pythonStart: cudaEnd };
}

/** Return a language that parses each part by itself, so that a slip in one does not spoil the other. */
function cellLanguage({ parseMixed }, { languageDataProp }, cpp, python) {
  const handOver = (start, parser) =>
    parseMixed((node, input) => {
      if (!node.type.isTop) {
        return null;
      }
      const from = partsOf(input.read(0, input.length))[start];
      return from < input.length ? { parser, overlay: [{ from, to: input.length }] } : null;
    });
  const body = cpp.configure({ wrap: handOver("pythonStart", python.parser) });
  // The options have Python's comments. Its parser would name each variable of the Python part a second time,
  // on which JupyterLab's colouring of built-ins gives up.
  const props = [languageDataProp.add({ Program: python.data })];
  return cpp.configure({ props, wrap: handOver("optionsEnd", body.parser) });
}

/** Return an extension that colours the options, the separator and CUDA's own words. */
function ownColours({ Decoration, EditorView }, { syntaxTree }) {
  const option = Decoration.mark({ class: "nbbench-option" });
  const keyword = Decoration.mark({ class: "nbbench-keyword" });

  function marksIn(state) {
    const text = state.doc.toString();
    const { optionsEnd, cudaEnd, pythonStart } = partsOf(text);
    const marks = [[0, optionsEnd], [cudaEnd, pythonStart]]
      .filter(([from, to]) => from < to)
      .map(([from, to]) => option.range(from, to));
    for (const { 0: word, index } of text.slice(0, cudaEnd).matchAll(CUDA_WORDS)) {
      const isCode = !/Comment|String/.test(syntaxTree(state).resolveInner(index, 1).name);
      if (index >= optionsEnd && isCode) {
        marks.push(keyword.range(index, index + word.length));
      }
    }
    return Decoration.set(marks, true);
  }

  return [
    EditorView.decorations.of((view) => marksIn(view.state)),
    EditorView.baseTheme({
      ".nbbench-option, .nbbench-option span": {
        color: "var(--jp-mirror-editor-operator-color)",
        fontWeight: "normal",
      },
      ".nbbench-keyword, .nbbench-keyword span": { color: "var(--jp-mirror-editor-keyword-color)" },
    }),
  ];
}

/** Return an extension that has `colours` on for as long as the text starts with the magic. */
function whileMagic({ Compartment, EditorState }, colours, firstText) {
  const slot = new Compartment();
  const none = [];
  const wanted = (text) => (MAGIC.test(text) ? colours : none);
  const follow = EditorState.transactionExtender.of(({ startState, newDoc }) => {
    const next = wanted(newDoc.sliceString(0, 100));
    return slot.get(startState) === next ? null : { effects: slot.reconfigure(next) };
  });
  return [slot.of(wanted(firstText)), follow];
}

export async function makePlugin(library) {
  const [lab, state, view, language, lezer] = await Promise.all(
    ["@jupyterlab/codemirror", "@codemirror/state", "@codemirror/view", "@codemirror/language", "@lezer/common"].map(library),
  );
  return {
    id: "nbbench:highlighting",
    description: "Colours the CUDA and the Python of %%nbbench cells.",
    autoStart: true,
    requires: [lab.IEditorExtensionRegistry, lab.IEditorLanguageRegistry],
    async activate(app, extensions, languages) {
      const load = async (type) => (await languages.getLanguage(type)).support.language;
      const cell = cellLanguage(lezer, language, await load("text/x-c++src"), await load("text/x-python"));
      const colours = [state.Prec.highest(cell), ownColours(view, language)];
      extensions.addExtension({
        name: "nbbench:highlighting",
        factory: ({ model }) =>
          lab.EditorExtensionRegistry.createImmutableExtension(
            whileMagic(state, colours, model.sharedModel.getSource()),
          ),
      });
    },
  };
}
