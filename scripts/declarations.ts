import ts from 'typescript';

/**
 * One declaration file for a module: its exports and the types that they name, with no imports.
 * A union of strings is spelled out, so that the internals from which it is computed stay behind.
 */
export function declarationsOf(entry: string): string {
  const program = ts.createProgram([entry], {
    module: ts.ModuleKind.NodeNext,
    lib: ['lib.es2023.d.ts'],
    types: [],
    strict: true,
  });
  const checker = program.getTypeChecker();
  const texts = new Map<ts.Declaration, string>();

  function addNamedIn(node: ts.Node): void {
    if (ts.isTypeReferenceNode(node)) add(checker.getSymbolAtLocation(node.typeName));
    if (ts.isExpressionWithTypeArguments(node)) add(checker.getSymbolAtLocation(node.expression));
    if (!ts.isBlock(node)) ts.forEachChild(node, addNamedIn);
  }

  function add(symbol: ts.Symbol | undefined): void {
    const target = symbol && symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
    for (const node of target?.declarations ?? []) {
      const file = node.getSourceFile();
      if (texts.has(node) || node.parent !== file || program.isSourceFileDefaultLibrary(file)) continue;
      if (file.isDeclarationFile) throw new Error(`${entry} exposes ${target?.name} of ${file.fileName}`);
      const type = ts.isTypeAliasDeclaration(node) ? checker.getTypeAtLocation(node) : undefined;
      if (type?.isUnion() && type.types.every((member) => member.isStringLiteral())) {
        const members = type.types.map(({ value }) => JSON.stringify(value)).sort();
        texts.set(node, `export type ${target?.name} = ${members.join(' | ')};`);
      } else {
        texts.set(node, file.text.slice(node.getStart(file, true), node.end));
        addNamedIn(node);
      }
    }
  }

  const module = checker.getSymbolAtLocation(program.getSourceFile(entry) as ts.SourceFile) as ts.Symbol;
  const atRunTime = checker.getTypeOfSymbol(module);
  for (const symbol of checker.getExportsOfModule(module)) {
    // `export type *` also lists the functions of its module, which the bundle does not export.
    if (!(symbol.flags & ts.SymbolFlags.Value) || checker.getPropertyOfType(atRunTime, symbol.name)) add(symbol);
  }
  return ts.transpileDeclaration([...texts.values()].join('\n'), {}).outputText;
}
