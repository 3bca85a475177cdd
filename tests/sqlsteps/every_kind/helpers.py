from wording import SEPARATOR


def joined(values):
    return SEPARATOR.join(values)


def count_into(backend, context, table, name):
    context.add_vars({name: backend.exec_sql(f"select count(*) as n from {table}").collect()[0].as_dict()["n"]})
