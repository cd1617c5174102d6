from flwr.app import ConfigRecord, Message, RecordDict

from fedauth.federation.local_grid import LocalGrid


def test_nodes_that_change_their_message_do_not_change_each_others():
    def count(message, context):
        message.content["config"]["count"] += 1
        return Message(message.content, reply_to=message)

    grid, content = LocalGrid(count, 3), RecordDict({"config": ConfigRecord({"count": 0})})
    sent = grid.push_messages(Message(content, node, "train") for node in grid.get_node_ids())
    replies = list(grid.pull_messages(sent))
    assert [reply.content["config"]["count"] for reply in replies] == [1, 1, 1]
    assert [reply.metadata.reply_to_message_id for reply in replies] == sent
