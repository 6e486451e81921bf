"""The fields of GitHub's GraphQL schema that a query may follow without approval.

From one repository, the graph leads to every other that the token can see: through its owner, say.
So a field with a selection must be listed here. Those that select nothing need not be.
"""


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_PAGING = _names("nodes edges node pageInfo")

STAYING = _PAGING | _names("""
    repository issue issues issueOrPullRequest pullRequest pullRequests comments comment commentEdge replyTo
    reviews latestReviews latestOpinionatedReviews reviewThreads reviewRequests pullRequestReview thread
    labels label labelable assignable milestone milestones reactionGroups reactions files autoMergeRequest
    commits commit mergeCommit potentialMergeCommit authors committer history parents tree entries object
    ref refs baseRef defaultBranchRef target branchProtectionRule refUpdateRule
    statusCheckRollup status contexts checkSuite checkSuites checkRuns workflowRun workflow annotations steps
    checkRunCountsByState statusContextCountsByState
    release releases latestRelease releaseAssets issueTemplates pullRequestTemplates
    licenseInfo codeOfConduct contactLinks fundingLinks languages primaryLanguage repositoryTopics
""")
"""From within a repository, these lead to more of it."""

LEAVING = _names("""
    owner author editor mergedBy enabledBy user users assignees assignedActors assignableUsers suggestedActors
    mentionableUsers watchers requestedReviewer app topic issueType
    parent templateRepository headRepository headRepositoryOwner headRef compare closingIssuesReferences
    closedByPullRequestsReferences projects projectsV2 projectCards projectItems
""")
"""These lead to people, projects and other repositories, of which only a description may be read."""

DESCRIBING = _PAGING | _names("""
    owner organization team teams repository defaultBranchRef project column fieldValueByName
""")
"""Outside the repository, these may be followed, unless they are given a repository's name."""

CONTENT = _names("body bodyHTML bodyText note readme text tempCloneToken")
"""Outside the repository, these are more than a description."""
