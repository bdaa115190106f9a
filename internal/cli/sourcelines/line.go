package sourcelines

import (
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"regexp"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/analyze"
)

// maxLineRunes keeps a generated or minified line from filling a report.
const maxLineRunes = 200

// lineOf returns the frame's line, or "" if the file cannot be the one that was
// compiled.
func lineOf(content []byte, frame analyze.Frame) string {
	lines := strings.Split(string(content), "\n")
	if content == nil || frame.Line > len(lines) {
		return ""
	}
	line := strings.TrimSpace(lines[frame.Line-1])
	if strings.HasSuffix(frame.File, ".go") && (!hasCode(line) || !inFunction(content, frame)) {
		return ""
	}
	if runes := []rune(line); len(runes) > maxLineRunes {
		return string(runes[:maxLineRunes]) + "…"
	}
	return line
}

// hasCode reports whether a line has more than comments.
func hasCode(line string) bool {
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile("", -1, len(line)), []byte(line), nil, 0)
	_, first, _ := s.Scan()
	return first != token.EOF
}

// inFunction reports whether the frame's line lies in the function it names.
func inFunction(content []byte, frame analyze.Frame) bool {
	files := token.NewFileSet()
	// A file from a newer Go may parse only in part, which is enough.
	file, _ := parser.ParseFile(files, "", content, parser.SkipObjectResolution)
	if file == nil {
		return false
	}
	pkg, symbol := splitSymbol(frame.Function)
	// A closure may be named after a caller in another package.
	if (pkg == "main") != (file.Name.Name == "main") && len(trimClosures(symbol)) == len(symbol) {
		return false
	}
	for _, decl := range file.Decls {
		first, last := files.PositionFor(decl.Pos(), false), files.PositionFor(decl.End(), false)
		if first.Line <= frame.Line && frame.Line <= last.Line {
			return declares(decl, symbol)
		}
	}
	return false
}

var (
	typeArguments = regexp.MustCompile(`\[[^][]*\]`)
	// decoration is what the compiler adds around declared names.
	decoration = regexp.MustCompile(`[(*)]|-fm$|-range\d+`)
	// closure is one part of the name of a function literal or of a second init.
	closure = regexp.MustCompile(`^((func|gowrap|deferwrap)?\d+)?$`)
)

// splitSymbol turns "a/b.(*T[...]).M.func1" into "a/b" and ["T" "M" "func1"].
func splitSymbol(function string) (pkg string, symbol []string) {
	for typeArguments.MatchString(function) {
		function = typeArguments.ReplaceAllString(function, "")
	}
	function = decoration.ReplaceAllString(function, "")
	folders := strings.LastIndex(function, "/") + 1
	parts := strings.Split(function[folders:], ".")
	return function[:folders] + parts[0], parts[1:]
}

func trimClosures(symbol []string) []string {
	for len(symbol) > 0 && closure.MatchString(symbol[len(symbol)-1]) {
		symbol = symbol[:len(symbol)-1]
	}
	return symbol
}

func declares(decl ast.Decl, full []string) bool {
	symbol := trimClosures(full)
	function, ok := decl.(*ast.FuncDecl)
	if !ok {
		// Initialisers of globals run in init, map.init or glob..funcN.
		return slices.Contains(symbol, "init") || slices.Contains(symbol, "glob")
	}
	name := []string{function.Name.Name}
	if function.Recv != nil && len(function.Recv.List) == 1 {
		name = []string{receiverName(function.Recv.List[0].Type), function.Name.Name}
	}
	// A closure of an inlined function is named after the callers too.
	if isClosure := len(symbol) < len(full); isClosure && len(symbol) > len(name) {
		symbol = symbol[len(symbol)-len(name):]
	}
	return slices.Equal(symbol, name)
}

func receiverName(receiver ast.Expr) (name string) {
	ast.Inspect(receiver, func(n ast.Node) bool {
		if ident, ok := n.(*ast.Ident); ok && name == "" {
			name = ident.Name
		}
		return name == ""
	})
	return name
}
