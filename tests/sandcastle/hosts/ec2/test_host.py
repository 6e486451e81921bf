def test_a_sandbox_keeps_its_files_over_a_stop_and_leaves_nothing_behind(warm_ec2_laptop):
    laptop = warm_ec2_laptop
    laptop.start("--on", "ec2")
    laptop.inside("echo kept > ~/file")
    [instance] = laptop.cloud.living()
    laptop.sc("stop")
    assert instance.state == "stopped"
    laptop.start()
    assert laptop.inside("cat ~/file") == "kept\n"
    laptop.sc("rm", "-y")
    assert not laptop.cloud.living() and not laptop.cloud.groups()
