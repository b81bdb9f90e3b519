package access

import (
	"context"
	"fmt"
	"slices"

	"flotilla/cql/cqlerr"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
	"flotilla/frontend/cluster"
)

// Env is what the names in a statement mean.
type Env struct {
	// Keyspace is the session's, or empty.
	Keyspace string
	// Computed holds the system tables that the cluster's catalog does not.
	Computed *schema.Catalog
}

// actor is a user who runs a statement about roles, on one catalog.
type actor struct {
	*rights
	Env
}

func (u *User) actorIn(catalog *schema.Catalog, env Env) (actor, error) {
	a := actor{u.rightsIn(catalog), env}
	if !catalog.HasRoles() {
		return a, unauthorized("You have to be logged in to manage roles, and this cluster has no administrator: " +
			"restart a node with --admin-password-file")
	}
	return a, a.refusal
}

func (a actor) role(name string) (*schema.Role, error) {
	if role := a.catalog.Role(name); role != nil {
		return role, nil
	}
	return nil, cqlerr.Invalidf("The role %s does not exist", name)
}

// change gathers the effects of one statement.
type change struct {
	actor
	delta    *schema.Delta
	warnings []string
	// hash returns that of the statement's password.
	hash func(password string) (string, error)
}

// Change runs CREATE, ALTER or DROP of a role, GRANT or REVOKE. It blocks until every reachable node has the result.
func (u *User) Change(ctx context.Context, tree syntax.Statement, env Env) (warnings []string, err error) {
	// A first pass, on this node's copy, turns away those without the right and pays for bcrypt, so that neither
	// holds up the changes that wait behind this one.
	var hashed string
	hash := func(password string) (_ string, err error) {
		if hashed == "" {
			hashed, err = hashPassword(password)
		}
		return hashed, err
	}
	apply := func(catalog *schema.Catalog) (*schema.Catalog, error) {
		a, err := u.actorIn(catalog, env)
		if err != nil {
			return nil, err
		}
		c := &change{actor: a, delta: catalog.NewDelta(), hash: hash}
		next, err := c.apply(tree)
		warnings = c.warnings
		return next, err
	}
	if _, err := apply(u.catalog.Schema()); err != nil && cqlerr.From(err).Code == cqlerr.Unauthorized {
		return nil, err
	}
	err = u.catalog.ChangeSchema(ctx, apply)
	return warnings, err
}

// apply returns nil if there is nothing to change.
func (c *change) apply(tree syntax.Statement) (next *schema.Catalog, err error) {
	switch s := tree.(type) {
	case *syntax.CreateRole:
		err = c.createRole(s)
	case *syntax.AlterRole:
		err = c.alterRole(s)
	case *syntax.DropRole:
		err = c.dropRole(s)
	case *syntax.GrantRole:
		err = c.grantRole(s)
	case *syntax.GrantPermissions:
		err = c.grantPermissions(s)
	default:
		panic(fmt.Sprintf("a %T changes no role", tree))
	}
	if err != nil || c.delta.IsEmpty() {
		return nil, err
	}
	if next, err = c.catalog.Apply(c.delta); err != nil {
		return nil, err
	}
	administers := func(role *schema.Role) bool { return role.Login && role.Hash != "" && actsAsSuperuser(next, role) }
	if !slices.ContainsFunc(next.Roles(), administers) {
		return nil, cqlerr.Invalidf("This would leave no superuser who can log in: create another first")
	}
	return next, nil
}

// edit returns a copy of a role, which the delta will store.
func edit(delta *schema.Delta, role *schema.Role) *schema.Role {
	role = role.Clone()
	delta.Roles = append(delta.Roles, role)
	return role
}

// GrantCreated returns after, the result of the user's schema change, with all permissions on what it created.
func (u *User) GrantCreated(before, after *schema.Catalog, event schema.Event) (*schema.Catalog, error) {
	var created []schema.Resource
	switch {
	case event.Change != schema.Created:
	case event.Target == schema.TargetKeyspace:
		created = []schema.Resource{schema.KeyspaceResource(event.Keyspace), schema.FunctionsResource(event.Keyspace)}
	case event.Target == schema.TargetTable && !after.Table(event.Keyspace, event.Name).IsView():
		created = []schema.Resource{schema.TableResource(event.Keyspace, event.Name)}
	}
	if r := u.rightsIn(before); r.refusal != nil || r.roles == nil || created == nil {
		return after, r.refusal
	}
	delta := schema.Diff(before, after)
	creator := edit(delta, after.Role(u.name))
	for _, resource := range created {
		creator.Grants[resource] = resource.Applicable()
	}
	return before.Apply(delta)
}

// CreateFirstAdministrator makes login required, for good. It does nothing if the cluster has roles already.
func CreateFirstAdministrator(ctx context.Context, catalog cluster.Catalog, name, password string) error {
	if catalog.Schema().HasRoles() {
		return nil
	}
	if err := checkRoleName(name); err != nil {
		return err
	}
	hash, err := hashPassword(password)
	if err != nil {
		return err
	}
	return catalog.ChangeSchema(ctx, func(latest *schema.Catalog) (*schema.Catalog, error) {
		if latest.HasRoles() {
			return nil, nil
		}
		delta := latest.NewDelta()
		delta.Roles = []*schema.Role{{Name: name, Created: delta.To, Hash: hash, Login: true, Superuser: true}}
		return latest.Apply(delta)
	})
}
