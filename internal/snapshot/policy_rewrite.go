package snapshot

import (
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"

	"example.com/controlplane/internal/spec"
)

func rewritePolicy() policy {
	return policy{
		used: func(rule *spec.Rule) bool { return rule.Rewrite != nil && rule.ReachesBackend() },
		apply: func(_ *builder, route *ruleRoute) {
			action := route.GetRoute()
			if edit, ok := route.rule.PathEdit(); ok {
				action.RegexRewrite = substitute(edit)
			}
			if host := route.rule.Rewrite.Host; host != "" {
				action.HostRewriteSpecifier = &routev3.RouteAction_HostRewriteLiteral{HostRewriteLiteral: host}
			}
		},
	}
}

func substitute(edit spec.PathEdit) *matcherv3.RegexMatchAndSubstitute {
	return &matcherv3.RegexMatchAndSubstitute{Pattern: regex(edit.Pattern), Substitution: edit.Substitution}
}
