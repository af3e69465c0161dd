package spec

// Hidden stands in for a secret that the caller may not see. A config that holds this text is refused.
const Hidden = "(hidden: only admins see this)"
