package engine

import (
	"flotilla/cql/syntax"
	"flotilla/frontend/access"
)

// statement is a planned statement. It never changes, so any number of calls may run it at once.
type statement interface {
	signature() *Signature
	// execute must not block. It ends the call exactly once, now or from a callback, and does not touch the
	// call or its values afterwards. Every callback opens with `defer call.guard().catch()`.
	// The engine has checked that there is one value for each variable.
	execute(call *Call)
}

// guarded is a statement with what it takes to run it. Plans are shared between users, so each call checks.
type guarded struct {
	statement statement
	needs     []access.Need
}

func (s scope) plan(tree syntax.Statement) (g guarded, err error) {
	if g.statement, err = s.newStatement(tree); err == nil {
		g.needs, err = access.Needs(s.catalog, tree, s.keyspace, s.table)
	}
	return g, err
}

func (s scope) newStatement(tree syntax.Statement) (statement, error) {
	switch tree := tree.(type) {
	case *syntax.Select:
		return newSelect(s, tree)
	case syntax.Modifier, *syntax.Batch:
		return newWrite(s, tree)
	case *syntax.Use:
		return use{tree.Keyspace}, nil
	case *syntax.Describe:
		return newDescribe(s, tree)
	case *syntax.CreateRole, *syntax.AlterRole, *syntax.DropRole, *syntax.GrantRole, *syntax.GrantPermissions:
		return roleChange{tree, s.accessEnv()}, nil
	case *syntax.ListRoles:
		return listRoles{tree}, nil
	case *syntax.ListPermissions:
		return listPermissions{tree, s.accessEnv()}, nil
	default:
		return newDDL(s, tree)
	}
}

// use is USE.
type use struct{ keyspace string }

func (use) signature() *Signature { return &Signature{} }

func (u use) execute(call *Call) {
	if _, err := call.engine.scope("").findKeyspace(u.keyspace); err != nil {
		call.fail(err)
		return
	}
	call.session.keyspace.Store(&u.keyspace)
	call.finish(Result{Kind: KeyspaceSet, Keyspace: u.keyspace})
}
