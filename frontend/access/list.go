package access

import (
	"cmp"
	"maps"
	"slices"

	"flotilla/cql/schema"
	"flotilla/cql/syntax"
	"flotilla/cql/types"
)

// ListedRole is a row of LIST ROLES or LIST USERS.
type ListedRole struct {
	Name             string
	Superuser, Login bool
}

// ListRoles answers LIST ROLES and LIST USERS. Without DESCRIBE on all roles, users see only those that they hold.
func (u *User) ListRoles(s *syntax.ListRoles) ([]ListedRole, error) {
	a, err := u.actorIn(u.catalog.Schema(), Env{})
	if err != nil {
		return nil, err
	}
	of := s.Of
	if a.require(schema.Describe, schema.AllRoles) != nil {
		of = cmp.Or(of, a.name)
	}
	roles, err := a.visibleRoles(of)
	var listed []ListedRole
	for _, role := range roles {
		switch {
		case s.Users && role.Login:
			listed = append(listed, ListedRole{role.Name, actsAsSuperuser(a.catalog, role), true})
		case s.Users:
		case !s.NoRecursive || of == "" || role.Name == of || slices.Contains(a.catalog.Role(of).MemberOf, role.Name):
			listed = append(listed, ListedRole{role.Name, role.Superuser, role.Login})
		}
	}
	return listed, err
}

// visibleRoles returns the roles that one holds, or all roles for "", if the actor may see them.
func (a actor) visibleRoles(of string) ([]*schema.Role, error) {
	if err := a.require(schema.Describe, schema.AllRoles); err != nil && !a.holds(of) {
		return nil, unauthorized("%v. To see your own, add OF %s", err, types.QuoteName(a.name))
	}
	if of == "" {
		return a.catalog.Roles(), nil
	}
	role, err := a.role(of)
	if err != nil {
		return nil, err
	}
	return heldBy(a.catalog, role), nil
}

// Grant is a row of LIST PERMISSIONS.
type Grant struct {
	Role       string
	Resource   schema.Resource
	Permission string
}

// ListPermissions answers LIST of permissions. Those of a role include the ones that it inherits.
func (u *User) ListPermissions(s *syntax.ListPermissions, env Env) ([]Grant, error) {
	a, err := u.actorIn(u.catalog.Schema(), env)
	if err != nil {
		return nil, err
	}
	roles, err := a.visibleRoles(s.Of)
	if err != nil {
		return nil, err
	}
	var wanted []schema.Resource
	if s.Resource != nil {
		resource, err := a.resource(*s.Resource)
		if err = cmp.Or(err, a.checkExists(resource)); err != nil {
			return nil, err
		}
		for ; resource != "" && (wanted == nil || !s.NoRecursive); resource = resource.Parent() {
			wanted = append(wanted, resource)
		}
	}
	var grants []Grant
	for _, role := range roles {
		for _, resource := range slices.Sorted(maps.Keys(role.Grants)) {
			if wanted == nil || slices.Contains(wanted, resource) {
				for _, permission := range (role.Grants[resource] & schema.PermissionsNamed(s.Permissions)).Names() {
					grants = append(grants, Grant{role.Name, resource, permission})
				}
			}
		}
	}
	return grants, nil
}
