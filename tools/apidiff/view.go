// Package apidiff compares the Go API of two versions of a module, as a program
// outside the module sees it.
package apidiff

import (
	"go/token"
	"go/types"
	"path"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
)

// Breaks lists the changes to a module's public packages that could stop a
// program from compiling.
func Breaks(module string, before, after []*types.Package) []string {
	var breaks []string
	for _, change := range apidiff.Changes(newView(module, before, true).pkg, newView(module, after, true).pkg).Changes {
		if !change.Compatible {
			breaks = append(breaks, change.Message)
		}
	}
	return breaks
}

// Unnameable lists the internal types that public signatures and fields use,
// and that have no public alias.
func Unnameable(module string, public []*types.Package) []string {
	v := newView(module, public, false)
	aliased := map[types.Type]bool{}
	for _, name := range v.pkg.Scope().Names() {
		if alias, ok := v.pkg.Scope().Lookup(name).(*types.TypeName); ok {
			aliased[alias.Type()] = true
		}
	}
	var names []string
	for original, copied := range v.copies {
		if IsInternal(original.Obj().Pkg().Path()) && !aliased[copied] {
			names = append(names, copied.Obj().Name())
		}
	}
	slices.Sort(names)
	return names
}

// IsInternal reports whether other modules are barred from importing a package.
func IsInternal(importPath string) bool {
	return slices.Contains(strings.Split(importPath, "/"), "internal")
}

// view is a module's public API, copied into one package.
//
// apidiff knows a type of another package only by its path and name. So it would
// report an internal type that has moved, and miss one that has lost a method.
// It knows a package's own unexported types by where the API uses them, and
// compares their fields and methods. A view therefore makes every type of the
// module unexported, and each public name an alias: gang.Shape is Gang.Shape.
type view struct {
	module string
	pkg    *types.Package
	copies map[*types.Named]*types.Named
	// withUnexportedFields matters to whether a struct can be compared.
	withUnexportedFields bool
}

func newView(module string, public []*types.Package, withUnexportedFields bool) *view {
	v := &view{module, types.NewPackage(module, path.Base(module)), map[*types.Named]*types.Named{}, withUnexportedFields}
	for _, pkg := range public {
		prefix := strings.TrimPrefix(pkg.Path(), module+"/")
		prefix = strings.ToUpper(prefix[:1]) + prefix[1:] + "."
		for _, name := range pkg.Scope().Names() {
			if token.IsExported(name) {
				v.pkg.Scope().Insert(v.copyObject(prefix+name, pkg.Scope().Lookup(name)))
			}
		}
	}
	return v
}

func (v *view) copyObject(name string, object types.Object) types.Object {
	switch object := object.(type) {
	case *types.Const:
		return types.NewConst(token.NoPos, v.pkg, name, v.copyType(object.Type()), object.Val())
	case *types.Func:
		return types.NewFunc(token.NoPos, v.pkg, name, v.copySignature(nil, object.Signature()))
	case *types.TypeName:
		return types.NewTypeName(token.NoPos, v.pkg, name, v.copyType(object.Type()))
	default:
		return types.NewVar(token.NoPos, v.pkg, name, v.copyType(object.Type()))
	}
}

func (v *view) copyType(t types.Type) types.Type {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		return v.copyNamed(t)
	case *types.Pointer:
		return types.NewPointer(v.copyType(t.Elem()))
	case *types.Slice:
		return types.NewSlice(v.copyType(t.Elem()))
	case *types.Array:
		return types.NewArray(v.copyType(t.Elem()), t.Len())
	case *types.Chan:
		return types.NewChan(t.Dir(), v.copyType(t.Elem()))
	case *types.Map:
		return types.NewMap(v.copyType(t.Key()), v.copyType(t.Elem()))
	case *types.Signature:
		return v.copySignature(nil, t)
	case *types.Struct:
		return v.copyStruct(t)
	case *types.Interface:
		var methods []*types.Func
		for method := range t.Methods() {
			methods = append(methods, types.NewFunc(token.NoPos, v.pkg, method.Name(), v.copySignature(nil, method.Signature())))
		}
		return types.NewInterfaceType(methods, nil)
	default:
		return t
	}
}

// copyNamed leaves generic types where they are, so those are compared by path and name.
func (v *view) copyNamed(t *types.Named) types.Type {
	pkg := t.Obj().Pkg()
	if pkg == nil || !strings.HasPrefix(pkg.Path(), v.module+"/") || t.TypeParams().Len() > 0 {
		return t
	}
	if copied, ok := v.copies[t]; ok {
		return copied
	}
	copied := types.NewNamed(types.NewTypeName(token.NoPos, v.pkg, pkg.Name()+"."+t.Obj().Name(), nil), nil, nil)
	v.copies[t] = copied
	copied.SetUnderlying(v.copyType(t.Underlying()))
	for method := range t.Methods() {
		if !method.Exported() {
			continue
		}
		receiver := v.copyVar(method.Signature().Recv())
		copied.AddMethod(types.NewFunc(token.NoPos, v.pkg, method.Name(), v.copySignature(receiver, method.Signature())))
	}
	return copied
}

func (v *view) copyStruct(t *types.Struct) *types.Struct {
	var fields []*types.Var
	for field := range t.Fields() {
		if field.Exported() || field.Embedded() || v.withUnexportedFields {
			fields = append(fields, types.NewField(token.NoPos, v.pkg, field.Name(), v.copyType(field.Type()), field.Embedded()))
		}
	}
	return types.NewStruct(fields, nil)
}

func (v *view) copySignature(receiver *types.Var, t *types.Signature) *types.Signature {
	return types.NewSignatureType(receiver, nil, nil, v.copyTuple(t.Params()), v.copyTuple(t.Results()), t.Variadic())
}

func (v *view) copyTuple(t *types.Tuple) *types.Tuple {
	var variables []*types.Var
	for variable := range t.Variables() {
		variables = append(variables, v.copyVar(variable))
	}
	return types.NewTuple(variables...)
}

func (v *view) copyVar(variable *types.Var) *types.Var {
	return types.NewParam(token.NoPos, v.pkg, variable.Name(), v.copyType(variable.Type()))
}
