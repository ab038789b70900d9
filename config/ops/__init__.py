"""Commands and pages that span the apps, with no rules of their own."""
