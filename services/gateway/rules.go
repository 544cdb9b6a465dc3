package gateway

import (
	"encoding/csv"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sojourn-sessions/sojourn/internal/configfile"
)

// Rule says who may enter. A user needs one of the addresses or domains, if there are any, and one of the groups, if there are any.
type Rule struct{ Emails, Domains, Groups []string }

var domainRule = regexp.MustCompile(`^(\*|(@|\.|\*\.)?[\pL\pN_-]+(\.[\pL\pN_-]+)*)$`)

// ValidateDomain checks one of a Rule's Domains.
func ValidateDomain(domain string) error {
	if !domainRule.MatchString(domain) {
		return fmt.Errorf("%.80q is not a domain such as example.com, .example.com for those below it, or * for anyone", domain)
	}
	return nil
}

// ValidateEmail checks one of a Rule's Emails.
func ValidateEmail(email string) error {
	if at := strings.LastIndex(email, "@"); at < 1 || strings.ContainsAny(email, " <>*;") || ValidateDomain(email[at+1:]) != nil {
		return fmt.Errorf("%.80q is not one address", email)
	}
	return nil
}

func (r Rule) admits(p profile) bool { return r.admitsAddress(p.Email) && r.admitsGroups(p.Groups) }

func (r Rule) admitsAddress(email string) bool {
	if len(r.Emails)+len(r.Domains) == 0 || slices.Contains(r.Domains, "*") {
		return true
	}
	email = lowerASCII(email)
	at := strings.LastIndex(email, "@")
	if at < 1 {
		return false
	}
	return slices.ContainsFunc(r.Emails, func(allowed string) bool { return lowerASCII(allowed) == email }) ||
		slices.ContainsFunc(r.Domains, func(allowed string) bool {
			allowed = strings.TrimLeft(lowerASCII(allowed), "@*")
			return email[at+1:] == allowed || strings.HasPrefix(allowed, ".") && strings.HasSuffix(email[at+1:], allowed)
		})
}

func (r Rule) admitsGroups(groups groupList) bool {
	return len(r.Groups) == 0 || slices.ContainsFunc(r.Groups, groups.has)
}

// lowerASCII leaves other letters alone. Unicode would turn the Kelvin sign into k, and so one address into another.
func lowerASCII(text string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, text)
}

// ldapName matches a name such as cn=staff,ou=groups.
var ldapName = regexp.MustCompile(`^[A-Za-z]+=.*,\s*[A-Za-z]+=`)

// SplitList reads values that commas separate. An LDAP name, and a value in double quotes, keep their commas.
func SplitList(text string) (values []string, err error) {
	fields := []string{configfile.Clean(text)}
	if strings.Contains(fields[0], ",") && !ldapName.MatchString(fields[0]) {
		if !strings.HasPrefix(strings.TrimSpace(text), `"`) {
			text = fields[0]
		}
		reader := csv.NewReader(strings.NewReader(strings.NewReplacer("\r", " ", "\n", " ").Replace(strings.TrimSpace(text))))
		reader.TrimLeadingSpace = true
		if fields, err = reader.Read(); err != nil {
			return nil, errors.New("its quotes do not pair up")
		}
	}
	for _, field := range fields {
		if field = configfile.Clean(field); field != "" {
			values = append(values, field)
		}
	}
	return values, nil
}

// demands is what the query of a check adds to the gateway's own rule. A proxy may append the browser's query
// to its own, so every parameter must hold, even one that is repeated.
type demands struct {
	rules  []Rule
	stepUp stepUp
}

// demandName matches the names of demands, and their usual misspellings. Ignoring one of those would open a route to everyone.
var demandName = regexp.MustCompile(`(?i)^(amp;|[\s?;])*(allow(ed)?[-_ ]?(group|e-?mail|domain|role|user)|max[-_ ]?age\s*$|acr[-_ ]?values?\s*$)`)

func parseDemands(rawQuery string) (d demands, _ error) {
	for parameter := range strings.SplitSeq(rawQuery, "&") {
		name, value, hasValue := strings.Cut(parameter, "=")
		name, _ = url.QueryUnescape(name) // a name that cannot be read is the application's own
		if !demandName.MatchString(name) {
			continue
		}
		value, err := url.QueryUnescape(value)
		if err == nil && !hasValue {
			err = errors.New("it has no =")
		} else if err == nil {
			err = d.add(name, strings.TrimSpace(value))
		}
		if err != nil {
			return demands{}, fmt.Errorf("%.40q: %w", name, err)
		}
	}
	return d, nil
}

// add ignores an empty value, as oauth2-proxy does, so that a proxy's variable can stand for "no rule here".
func (d *demands) add(name, value string) error {
	values, err := SplitList(value)
	if err == nil && value != "" && len(values) == 0 {
		err = errors.New("it lists nothing")
	}
	switch name {
	case "allowed_groups":
		d.rules = append(d.rules, Rule{Groups: values})
	case "allowed_emails":
		d.rules = append(d.rules, Rule{Emails: values})
	case "allowed_email_domains":
		d.rules = append(d.rules, Rule{Domains: values})
	case "acr_values":
		return d.stepUp.requireACR(strings.Fields(strings.ReplaceAll(value, ",", " ")))
	case "max_age":
		seconds, err := strconv.ParseUint(value, 10, 31)
		if err == nil {
			d.stepUp.requireMaxAge(int(seconds))
		} else if value != "" {
			return errors.New("it must be a number of seconds")
		}
	default:
		return errors.New("the rules are allowed_groups, allowed_emails, allowed_email_domains, max_age and acr_values")
	}
	return err
}
