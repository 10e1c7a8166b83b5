package javascript

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dop251/goja"
	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/file"
	"github.com/dop251/goja/parser"

	"tidemark/internal/nocase"
)

var errNoFunction = errors.New("the script declares no function: write function main(...) { ... }")

// Load runs a script's top level, in a scope of its own, and finds its entry point: main, else the
// function called name, else the first.
func (r *Runtime) Load(name, source string) (*Function, error) {
	scoped, err := scope(name, strings.TrimPrefix(source, "\ufeff"))
	if err != nil {
		return nil, err
	}
	f := &Function{runtime: r, name: name, source: scoped}
	r.functions = append(r.functions, f)
	if err := r.guard(func() error { return nil }); err != nil {
		r.functions = r.functions[:len(r.functions)-1]
		return nil, err
	}
	return f, nil
}

// loadAndWork first runs the top level of each script that the VM lacks.
func (r *Runtime) loadAndWork() (err error) {
	for ; r.loaded < len(r.functions); r.loaded++ {
		f, ok := r.functions[r.loaded], false
		if f.entry, err = r.vm.RunScript(f.name, f.source); err != nil {
			return err
		}
		if f.call, ok = goja.AssertFunction(f.entry); !ok {
			return errNoFunction
		}
		r.watchdog.extend()
	}
	return r.work()
}

// scope makes the script an expression for its entry point, keeping its line numbers.
func scope(name, source string) (string, error) {
	program, err := parse(source)
	if err != nil || isNameless(program) {
		// ARM templates may hold a lone nameless function, which is an expression but not a program.
		expression := "(" + strings.TrimRight(source, "; \t\r\n") + "\n)"
		if _, failure := parse(expression); failure == nil {
			return expression, nil
		}
		if err == nil {
			err = errNoFunction
		}
		return "", err
	}
	declared := declaredFunctions(program)
	if len(declared) == 0 {
		return "", errNoFunction
	}
	entry := slices.Index(declared, "main")
	if entry < 0 {
		entry = max(0, nocase.Index(declared, name))
	}
	return "(function () {" + source + "\n;return " + declared[entry] + "})()", nil
}

func parse(source string) (*ast.Program, error) {
	program, err := parser.ParseFile(nil, "", source, 0, parser.WithDisableSourceMaps)
	if list, ok := errors.AsType[parser.ErrorList](err); ok && len(list) > 0 {
		return nil, syntaxError(list[0].File.Position(list[0].Offset), list[0].Message)
	}
	if err != nil {
		return nil, err
	}
	// Some mistakes, such as declaring a name twice, show only when compiling.
	_, err = goja.CompileAST(program, false)
	if mistake, ok := errors.AsType[*goja.CompilerSyntaxError](err); ok && mistake.File != nil {
		return nil, syntaxError(mistake.File.Position(mistake.Offset), mistake.Message)
	}
	return program, err
}

func syntaxError(at file.Position, message string) error {
	return fmt.Errorf("line %d, column %d: syntax error: %s", at.Line, at.Column, message)
}

// isNameless reports a script that is just an expression, such as x => x + 1.
func isNameless(program *ast.Program) bool {
	return len(program.Body) > 0 && len(declaredFunctions(program)) == 0
}

func declaredFunctions(program *ast.Program) (names []string) {
	for _, statement := range program.Body {
		switch s := statement.(type) {
		case *ast.FunctionDeclaration:
			names = append(names, s.Function.Name.Name.String())
		case *ast.ClassDeclaration:
			names = append(names, s.Class.Name.Name.String())
		case *ast.VariableStatement:
			names = appendBoundFunctions(names, s.List)
		case *ast.LexicalDeclaration:
			names = appendBoundFunctions(names, s.List)
		}
	}
	return names
}

func appendBoundFunctions(names []string, bindings []*ast.Binding) []string {
	for _, binding := range bindings {
		target, named := binding.Target.(*ast.Identifier)
		_, literal := binding.Initializer.(*ast.FunctionLiteral)
		_, arrow := binding.Initializer.(*ast.ArrowFunctionLiteral)
		if named && (literal || arrow || target.Name == "main") {
			names = append(names, target.Name.String())
		}
	}
	return names
}
