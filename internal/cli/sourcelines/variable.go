package sourcelines

import (
	"go/ast"
	"go/parser"
	"go/token"
	"strings"

	"github.com/leakhunt/leakhunt/analyze"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/plumbing"
)

// Options are those of every analysis that leakhunt itself runs, so that a name from the source can
// be ignored wherever a suspect is judged.
func (f Finder) Options(ignore []string) analyze.Options {
	options := analyze.Options{Ignore: ignore}
	plumbing.Of(&options).VariableAt = func(at snapshot.Frame) string {
		return f.variableAt(analyze.Frame{Function: at.Function, File: at.File, Line: at.Line})
	}
	return options
}

// variableAt returns what a line adds to. It names a field of the method's
// receiver, or a global of the same file, that the line stores to, sends on or calls.
func (f Finder) variableAt(frame analyze.Frame) string {
	content := f.read(frame)
	if !strings.HasSuffix(frame.File, ".go") || lineOf(content, frame) == "" {
		return ""
	}
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "", content, 0) // resolves names within the file
	if err != nil {
		return ""
	}
	var names []string
	for _, decl := range file.Decls {
		function, ok := decl.(*ast.FuncDecl)
		if !ok {
			continue
		}
		ast.Inspect(function, func(n ast.Node) bool {
			if target := targetOf(n); target != nil && files.PositionFor(n.Pos(), false).Line == frame.Line {
				names = append(names, nameOf(target, function, file))
			}
			return true
		})
	}
	if len(names) != 1 { // two statements on a line leave it open which one adds
		return ""
	}
	return names[0]
}

// targetOf returns what a statement changes, or nil.
func targetOf(statement ast.Node) ast.Expr {
	switch s := statement.(type) {
	case *ast.AssignStmt:
		// In "s.index[k] = s.order.Push(x)" either side can be the one that grows.
		if len(s.Lhs) == 1 && s.Tok == token.ASSIGN && calledOn(s.Rhs[0]) == nil {
			return s.Lhs[0]
		}
	case *ast.SendStmt:
		return s.Chan
	case *ast.ExprStmt:
		return calledOn(s.X)
	}
	return nil
}

// calledOn returns x of the call x.f(), or nil.
func calledOn(e ast.Expr) ast.Expr {
	if call, ok := e.(*ast.CallExpr); ok {
		if method, ok := call.Fun.(*ast.SelectorExpr); ok {
			return method.X
		}
	}
	return nil
}

func nameOf(target ast.Expr, in *ast.FuncDecl, file *ast.File) string {
	switch e := target.(type) {
	case *ast.IndexExpr:
		return nameOf(e.X, in, file)
	case *ast.Ident:
		if e.Obj != nil && e.Obj.Kind == ast.Var && file.Scope.Lookup(e.Name) == e.Obj {
			return file.Name.Name + "." + e.Name
		}
	case *ast.SelectorExpr:
		owner, ok := e.X.(*ast.Ident)
		if ok && owner.Obj != nil && in.Recv != nil && len(in.Recv.List) == 1 && owner.Obj.Decl == in.Recv.List[0] {
			return file.Name.Name + "." + receiverName(in.Recv.List[0].Type) + "." + e.Sel.Name
		}
	}
	return ""
}
