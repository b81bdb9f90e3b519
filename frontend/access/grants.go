package access

import (
	"cmp"
	"fmt"
	"strings"

	"flotilla/cql/cqlerr"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
	"flotilla/cql/types"
)

func (c *change) grantPermissions(s *syntax.GrantPermissions) error {
	resource, err := c.resource(s.Resource)
	if err != nil {
		return err
	}
	permissions := schema.PermissionsNamed(s.Permissions) & resource.Applicable()
	if permissions == 0 {
		return cqlerr.Syntaxf("%s does not support any of the requested permissions: it takes %s", resource, resource.Applicable())
	}
	// Nobody hands out more than they have.
	if err := c.require(schema.Authorize|permissions, resource); err != nil {
		return err
	}
	grantee, err := c.role(s.Grantee)
	if err = cmp.Or(err, c.checkExists(resource)); err != nil {
		return err
	}
	held := grantee.Grants[resource]
	next, idle, why := held|permissions, permissions&held, "was already granted"
	if s.Revoke {
		next, idle, why = held&^permissions, permissions&^held, "was not granted"
	}
	if idle != 0 && (s.Permissions != nil || next == held) {
		c.warnings = append(c.warnings, fmt.Sprintf("Role '%s' %s %s on %s", s.Grantee, why, idle, resource))
	}
	switch next {
	case held:
	case 0:
		delete(edit(c.delta, grantee).Grants, resource)
	default:
		edit(c.delta, grantee).Grants[resource] = next
	}
	return nil
}

// resource returns what follows ON, which need not exist.
func (a actor) resource(written syntax.Resource) (schema.Resource, error) {
	keyspace, name := written.Name.Keyspace, written.Name.Name
	switch written.Kind {
	case syntax.AllKeyspaces:
		return schema.AllKeyspaces, nil
	case syntax.KeyspaceResource:
		return schema.KeyspaceResource(keyspace), checkPlain(keyspace)
	case syntax.AllTables:
		return schema.TablesResource(keyspace), checkPlain(keyspace)
	case syntax.TableResource:
		if keyspace = cmp.Or(keyspace, a.Keyspace); keyspace == "" {
			return "", errNoKeyspace
		}
		return schema.TableResource(keyspace, name), cmp.Or(checkPlain(keyspace), checkPlain(name))
	case syntax.AllRoles:
		return schema.AllRoles, nil
	case syntax.RoleResource:
		return schema.RoleResource(name), nil
	case syntax.AllFunctions:
		if keyspace == "" {
			return schema.AllFunctions, nil
		}
		return schema.FunctionsResource(keyspace), nil
	case syntax.AllMBeans:
		return schema.AllMBeans, nil
	case syntax.MBeanResource:
		return "", cqlerr.Invalidf("Flotilla has no single MBeans: on ALL MBEANS, SELECT allows monitoring and EXECUTE the admin commands")
	default:
		return "", cqlerr.Invalidf("The function %s does not exist, or is built in and needs no permission", written.Name)
	}
}

// checkPlain refuses a quoted name that would spell another resource. No keyspace or table has one.
func checkPlain(name string) error {
	if name == "" || strings.ContainsAny(name, "/*") {
		return cqlerr.Invalidf("%s does not exist", types.QuoteName(name))
	}
	return nil
}

func (a actor) checkExists(resource schema.Resource) error {
	if !a.catalog.Has(resource) && !a.Computed.Has(resource) {
		return cqlerr.Invalidf("The resource %s does not exist", resource)
	}
	return nil
}
