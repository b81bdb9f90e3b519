package access

import (
	"cmp"
	"fmt"
	"slices"

	"flotilla/cql/cqlerr"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
)

// Need is some permissions on a resource, or on a table. For a view, those on its table count.
type Need struct {
	permissions schema.Permissions
	resource    schema.Resource
	table       *schema.Table
}

var (
	// LoggedIn is met by every user who may be here.
	LoggedIn = Need{}
	// Monitor is needed to look at the cluster, and Operate to act on it. In Cassandra, nodetool needs the same.
	Monitor = on(schema.Select, schema.AllMBeans)
	Operate = on(schema.Execute, schema.AllMBeans)
	// ReadRoles is needed to see the hashes of passwords.
	ReadRoles = on(schema.Select, schema.TableResource(schema.AuthKeyspace, "roles"))
)

func on(permissions schema.Permissions, resource schema.Resource) Need {
	return Need{permissions: permissions, resource: resource}
}

// Read is needed to read a table, and for a conditional write, whose answer shows rows.
func Read(table *schema.Table) Need {
	if table.IsSystem() && driversRead(table) {
		return LoggedIn
	}
	return Need{permissions: schema.Select, table: table}
}

// Write is needed to change a table's rows.
func Write(table *schema.Table) Need { return Need{permissions: schema.Modify, table: table} }

func driversRead(table *schema.Table) bool {
	switch table.Keyspace {
	case "system_schema", "system_virtual_schema":
		return true
	case "system":
		return slices.Contains([]string{"local", "peers", "peers_v2", "size_estimates", "table_estimates"}, table.Name)
	}
	return false
}

// Needs returns what it takes to run a statement. keyspace is the session's, and find resolves a table's name.
func Needs(catalog *schema.Catalog, tree syntax.Statement, keyspace string, find func(syntax.Name) (*schema.Table, error)) ([]Need, error) {
	switch s := tree.(type) {
	case *syntax.Select:
		table, err := find(s.Table)
		if err != nil || fetchesOneTrace(table, s) {
			return nil, err
		}
		return []Need{Read(table)}, nil
	case syntax.Modifier:
		return writeNeeds(find, s)
	case *syntax.Batch:
		return writeNeeds(find, s.Statements...)
	case *syntax.Use, *syntax.Describe:
		return nil, nil
	case *syntax.CreateRole, *syntax.AlterRole, *syntax.DropRole, *syntax.GrantRole, *syntax.GrantPermissions,
		*syntax.ListRoles, *syntax.ListPermissions:
		return nil, nil // they depend on the roles, so Change and List decide
	}
	if name, ok := changedView(tree); ok {
		if view, err := find(name); err == nil && view.IsView() {
			return []Need{{permissions: schema.Alter, table: view}}, nil
		}
	}
	permissions, name, resource := schemaNeed(tree)
	if name.Keyspace = cmp.Or(name.Keyspace, keyspace); name.Keyspace == "" {
		return nil, errNoKeyspace
	}
	if drop, ok := tree.(*syntax.Drop); ok && drop.Object == syntax.IndexObject {
		if table, _ := catalog.Keyspace(name.Keyspace).Index(name.Name); table != nil {
			return []Need{{permissions: schema.Alter, table: table}}, nil
		}
	}
	return []Need{on(permissions, resource(name))}, nil
}

// changedView returns the view that a statement alters or drops.
func changedView(tree syntax.Statement) (syntax.Name, bool) {
	switch s := tree.(type) {
	case *syntax.AlterView:
		return s.View, true
	case *syntax.Drop:
		return s.Name, s.Object == syntax.ViewObject
	}
	return syntax.Name{}, false
}

var errNoKeyspace = cqlerr.Invalidf("No keyspace has been specified: write keyspace.name, or USE a keyspace first")

// fetchesOneTrace holds for what drivers ask after a traced request. A scan would show others' statements.
func fetchesOneTrace(table *schema.Table, s *syntax.Select) bool {
	return table.Keyspace == "system_traces" && slices.ContainsFunc(s.Where, func(r syntax.Relation) bool {
		column, ok := r.Left.(*syntax.Column)
		return ok && column.Name == "session_id" && r.Op == syntax.Equal
	})
}

func writeNeeds(find func(syntax.Name) (*schema.Table, error), statements ...syntax.Modifier) (needs []Need, err error) {
	for _, statement := range statements {
		common := statement.Common()
		table, err := find(common.Table)
		if err != nil {
			return nil, err
		}
		need := Write(table)
		if len(common.If) > 0 || common.IfExists || common.IfNotExists {
			need.permissions |= schema.Select
		}
		if len(needs) == 0 || needs[len(needs)-1] != need {
			needs = append(needs, need)
		}
	}
	return needs, nil
}

// schemaNeed returns the permission for a schema change, what it names, and the resource that stands for that.
func schemaNeed(tree syntax.Statement) (schema.Permissions, syntax.Name, func(syntax.Name) schema.Resource) {
	root := func(syntax.Name) schema.Resource { return schema.AllKeyspaces }
	keyspace := func(n syntax.Name) schema.Resource { return schema.KeyspaceResource(n.Keyspace) }
	tables := func(n syntax.Name) schema.Resource { return schema.TablesResource(n.Keyspace) }
	table := func(n syntax.Name) schema.Resource { return schema.TableResource(n.Keyspace, n.Name) }
	switch s := tree.(type) {
	case *syntax.CreateKeyspace:
		return schema.Create, syntax.Name{Keyspace: s.Keyspace}, root
	case *syntax.AlterKeyspace:
		return schema.Alter, syntax.Name{Keyspace: s.Keyspace}, keyspace
	case *syntax.CreateTable:
		return schema.Create, s.Table, tables
	case *syntax.AlterTable:
		return schema.Alter, s.Table, table
	case *syntax.Truncate:
		return schema.Modify, s.Table, table
	case *syntax.CreateType:
		return schema.Create, s.Type, tables
	case *syntax.AlterType:
		return schema.Alter, s.Type, tables
	case *syntax.CreateIndex:
		return schema.Alter, s.Table, table
	case *syntax.CreateView:
		return schema.Alter, syntax.Name{Keyspace: cmp.Or(s.Table.Keyspace, s.View.Keyspace), Name: s.Table.Name}, table
	case *syntax.AlterView:
		return schema.Alter, s.View, tables
	case *syntax.Drop:
		switch s.Object {
		case syntax.KeyspaceObject:
			return schema.Drop, s.Name, keyspace
		case syntax.TableObject:
			return schema.Drop, s.Name, table
		case syntax.IndexObject, syntax.ViewObject:
			return schema.Alter, s.Name, tables
		default:
			return schema.Drop, s.Name, tables
		}
	}
	panic(fmt.Sprintf("no permission is defined for a %T", tree))
}
