package access

import (
	"slices"
	"strings"
	"sync/atomic"

	"flotilla/cql/cqlerr"
	"flotilla/cql/schema"
	"flotilla/frontend/cluster"
)

// User is who a client proved to be. It is safe for concurrent use.
type User struct {
	catalog cluster.Catalog
	name    string
	created schema.Version
	isNode  bool
	rights  atomic.Pointer[rights]
}

// Name is empty for the anonymous user.
func (u *User) Name() string { return u.name }

// IsNode reports whether the user is Gate.Itself.
func (u *User) IsNode() bool { return u.isNode }

// Check returns an Unauthorized error unless the user meets the need now. It is cheap enough for each request.
func (u *User) Check(need Need) error { return u.rightsIn(u.catalog.Schema()).check(need) }

// CheckAll is Check for each of several needs. With none, it still wants a user who may be here.
func (u *User) CheckAll(needs []Need) error {
	r := u.rightsIn(u.catalog.Schema())
	for _, need := range needs {
		if err := r.check(need); err != nil {
			return err
		}
	}
	return r.refusal
}

// CheckSuperuser guards what no grant can stand for, such as bringing back a table together with its grants.
func (u *User) CheckSuperuser(action string) error {
	r := u.rightsIn(u.catalog.Schema())
	if r.refusal == nil && !r.unlimited {
		return unauthorized("Only a superuser may %s, and %s is none", action, r.name)
	}
	return r.refusal
}

// rights are what one user may do under one catalog.
type rights struct {
	catalog *schema.Catalog
	name    string
	// refusal is set if the user may do nothing at all.
	refusal error
	// unlimited holds for a superuser, and for everyone while the cluster has no roles.
	unlimited bool
	// roles are the user's own, and those granted to it at any remove.
	roles  []*schema.Role
	grants map[schema.Resource]schema.Permissions
	// tables has the outcome of the grants for each table, so that a request builds no resource's name.
	tables map[schema.TableID]schema.Permissions
}

func (u *User) rightsIn(catalog *schema.Catalog) *rights {
	r := u.rights.Load()
	if r == nil || r.catalog != catalog {
		r = u.computeRights(catalog)
		u.rights.Store(r)
	}
	return r
}

func (u *User) computeRights(catalog *schema.Catalog) *rights {
	r := &rights{catalog: catalog, name: u.name}
	switch role := catalog.Role(u.name); {
	case u.isNode, u.name == "" && !catalog.HasRoles():
		r.unlimited = true
	case u.name == "":
		r.refusal = unauthorized("You have not logged in, and this cluster requires it: connect again with a role's name and password")
	case role == nil || role.Created != u.created:
		r.refusal = unauthorized("The role %s, which logged in on this connection, has been dropped", u.name)
	case !role.Login:
		r.refusal = unauthorized("The role %s is no longer permitted to log in", u.name)
	default:
		r.roles = heldBy(catalog, role)
		if r.unlimited = slices.ContainsFunc(r.roles, isSuperuser); !r.unlimited {
			r.gatherGrants()
		}
	}
	return r
}

func (r *rights) gatherGrants() {
	r.grants, r.tables = map[schema.Resource]schema.Permissions{}, map[schema.TableID]schema.Permissions{}
	for _, role := range r.roles {
		for resource, permissions := range role.Grants {
			r.grants[resource] |= permissions
		}
	}
	for _, table := range r.catalog.Tables() {
		if held := r.on(r.resourceOf(table)); held != 0 {
			r.tables[table.ID] = held
		}
	}
}

// resourceOf returns the resource whose grants count for a table or a view, which may be of an earlier catalog.
func (r *rights) resourceOf(table *schema.Table) schema.Resource {
	if current := r.catalog.Table(table.Keyspace, table.Name); current != nil {
		table = r.catalog.Base(current)
	}
	return schema.TableResource(table.Keyspace, table.Name)
}

func (r *rights) on(resource schema.Resource) (held schema.Permissions) {
	for ; resource != ""; resource = resource.Parent() {
		held |= r.grants[resource]
	}
	return held
}

func (r *rights) check(need Need) error {
	if r.unlimited || r.refusal != nil || need.permissions == 0 {
		return r.refusal
	}
	if table := need.table; table != nil {
		if need.permissions&^r.tables[table.ID] == 0 {
			return nil
		}
		need.resource = r.resourceOf(table)
	}
	return r.require(need.permissions, need.resource)
}

func (r *rights) require(permissions schema.Permissions, resource schema.Resource) error {
	if missing := permissions &^ r.on(resource); missing != 0 && !r.unlimited {
		return unauthorized("User %s has no %s permission on %s or any of its parents", r.name, missing, resource)
	}
	return nil
}

func (r *rights) holds(role string) bool { return slices.ContainsFunc(r.roles, named(role)) }

// heldBy returns a role and those granted to it at any remove, sorted by name.
func heldBy(catalog *schema.Catalog, role *schema.Role) []*schema.Role {
	held, seen := []*schema.Role{role}, map[string]bool{role.Name: true}
	for i := 0; i < len(held); i++ {
		for _, name := range held[i].MemberOf {
			if !seen[name] {
				held, seen[name] = append(held, catalog.Role(name)), true
			}
		}
	}
	slices.SortFunc(held, func(a, b *schema.Role) int { return strings.Compare(a.Name, b.Name) })
	return held
}

func named(name string) func(*schema.Role) bool {
	return func(role *schema.Role) bool { return role.Name == name }
}

func isSuperuser(role *schema.Role) bool { return role.Superuser }

func actsAsSuperuser(catalog *schema.Catalog, role *schema.Role) bool {
	return role != nil && slices.ContainsFunc(heldBy(catalog, role), isSuperuser)
}

func unauthorized(format string, args ...any) error {
	return cqlerr.New(cqlerr.Unauthorized, format, args...)
}
