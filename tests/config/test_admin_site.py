def test_staff_reach_the_admin(admin_client):
    assert admin_client.get("/admin/").status_code == 200
