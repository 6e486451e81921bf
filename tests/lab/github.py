"""As much of GitHub as `git`, `git lfs` and `gh pr` need.

github = GitHub(world, tmp_path / "github")
github.host(laptop)  # before `sc start`: sets `origin` and GH_TOKEN
laptop.inside("git push; gh pr create --title Fix --body ''")
assert github.pull_requests[0]["headRefName"] == "sc/box"
"""

import re

from aiohttp import web
from graphql import language, parse
from graphql.utilities import value_from_ast_untyped

from tests.lab.git_server import GitServer, user_of


class GitHub(GitServer):
    def __init__(self, world, folder):
        super().__init__(world, folder, "github.com")
        self.pull_requests = []
        self.writes = []
        """Each mutation's name, and each other write's method and path."""
        world.sites["api.github.com"] = self._api

    def open_pull_request(self, name, branch, **fields):
        number = len(self.pull_requests) + 1
        repository = self._repository(name)
        self.git(name, "update-ref", f"refs/pull/{number}/head", f"refs/heads/{branch}")
        self.pull_requests.append(
            {
                **{"__typename": "PullRequest", "id": f"PR_{number}", "number": number, "state": "OPEN"},
                **{"title": "", "body": "", "baseRefName": "main", "mergeStateStatus": "CLEAN", **fields},
                **{"headRefName": branch, "repository": repository, "headRepository": repository},
                "headRepositoryOwner": repository["owner"],
                "url": f"https://github.com/{name}/pull/{number}",
                "comments": {"nodes": []},
            }
        )
        return self.pull_requests[-1]

    def _repository(self, name):
        def numbered(number):
            return self._node(f"PR_{number}")

        def listed(headRefName=None, **_):
            found = [each for each in self.pull_requests if each["repository"]["nameWithOwner"] == name]
            return {"nodes": [each for each in found if headRefName in (None, each["headRefName"])]}

        owner, short = name.split("/")
        return {
            **{"__typename": "Repository", "id": f"R_{name}", "name": short, "nameWithOwner": name},
            **{"owner": {"login": owner}, "viewerPermission": "WRITE", "defaultBranchRef": {"name": "main"}},
            **{"pullRequest": numbered, "issueOrPullRequest": numbered, "pullRequests": listed},
        }

    def _node(self, id):
        nodes = [*self.pull_requests, *map(self._repository, self.private)]
        return next((each for each in nodes if each["id"] == id), None)

    def _mutate(self, mutation, input):
        self.writes.append(mutation)
        if mutation == "createPullRequest":
            name = self._node(input.pop("repositoryId"))["nameWithOwner"]
            return {"pullRequest": self.open_pull_request(name, input.pop("headRefName"), **input)}
        if mutation == "addComment":
            self._node(input["subjectId"])["comments"]["nodes"].append({"body": input["body"]})
            return {"commentEdge": {"node": {"url": "https://github.com/comment"}}}
        if mutation == "updatePullRequest":
            self._node(input.pop("pullRequestId")).update(input)
        return {}

    async def _api(self, request):
        user = user_of(request)
        if user == "" or (not user and (request.method != "GET" or request.path.startswith("/user"))):
            return web.json_response({"message": "Bad credentials"}, status=401)
        if request.path == "/graphql":
            return web.json_response({"data": self._graphql(await request.json(), user)})
        if request.method != "GET":
            self.writes.append(f"{request.method} {request.path}")
            return web.json_response({}, status=201)
        name = None
        if named := re.match(r"/repos/([^/]+/[^/]+)", request.path):
            name = named[1].lower()
        elif numbered := re.match(r"/repositories/(\d+)", request.path):
            name = list(self.private)[int(numbered[1]) - 1]
        if name and (name not in self.private or (self.private[name] and not user)):
            return web.json_response({"message": "Not Found"}, status=404)
        return web.json_response({"full_name": name} if name else {"login": user})

    def _graphql(self, body, user):
        """It has no schema: a field that it does not know is null."""
        definitions = parse(body["query"]).definitions
        fragments = {d.name.value: d for d in definitions if isinstance(d, language.FragmentDefinitionNode)}
        [operation] = (d for d in definitions if isinstance(d, language.OperationDefinitionNode))
        variables = body.get("variables") or {}

        def select(value, selections):
            if value is None or not selections:
                return value
            if isinstance(value, list):
                return [select(each, selections) for each in value]
            result = {}
            for each in selections.selections:
                if isinstance(each, language.FieldNode):
                    found = value.get(each.name.value)
                    given = {
                        a.name.value: value_from_ast_untyped(a.value, variables) for a in each.arguments or ()
                    }
                    found = found(**given) if callable(found) else found
                    result[(each.alias or each.name).value] = select(found, each.selection_set)
                    continue
                fragment = (
                    fragments[each.name.value] if isinstance(each, language.FragmentSpreadNode) else each
                )
                kind = fragment.type_condition.name.value
                if value.get("__typename", kind) == kind:
                    result |= select(value, fragment.selection_set)
            return result

        root = {
            "viewer": {"login": user},
            "node": self._node,
            "repository": lambda owner, name: self._node(f"R_{owner}/{name}"),
        }
        if operation.operation is language.OperationType.MUTATION:
            names = [each.name.value for each in operation.selection_set.selections]
            root = {name: lambda input, name=name: self._mutate(name, input) for name in names}
        return select(root, operation.selection_set)
